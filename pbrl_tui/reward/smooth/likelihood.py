"""The likelihood of a label: Thurstone's (1927) model, with ties as in Glenn and David (1960), and lapses.

A rater sees the difference d between two clips' utilities, plus standard normal noise, and says which interval it lies
in. With the tie margin m, and a lapse rate λ at which answers are given at random,

    p(answer | d) = λ chance + (1 - λ) (Φ(m high - d) - Φ(m low - d)).
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbrl_tui.data.arrays import Floats

FIRST_MARGIN = 1.5
"""Where there are ties, the search for the margin starts here."""
SURE = 0.9
"""A preference this strong is a plain choice."""
LAPSES = np.array([0.002, 0.02, 0.06, 0.12, 0.2, 0.3, 0.4])
LAPSE_PRIOR = np.array([0.3, 0.2, 0.15, 0.15, 0.1, 0.06, 0.04])

_FAR = 8.5  # standard deviations beyond which a float64 holds no more probability
_POINTS = np.linspace(-_FAR, _FAR, 4001)
_CDF = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _POINTS])


def normal_cdf(z: Floats) -> Floats:
    """Φ, to within 1e-6. Importing SciPy's takes 0.12 s, as long as four small fits."""
    return np.asarray(np.interp(z, _POINTS, _CDF))


@dataclass(frozen=True)
class Likelihood:
    """Each method takes a normal belief about every label's difference d, as its `mean` and `variance`."""

    low: Floats
    high: Floats
    """(labels,) each answer's interval, in margins: (-1, 1) for a tie, (0, 3) for 0.7 and (1, ∞) for a plain choice."""
    chance: Floats
    """(labels,) how likely each answer is from a lapse."""
    margin: float
    lapse: float = 0.1

    @classmethod
    def of(cls, preference: Floats) -> Self:
        strength = 10 * np.abs(preference - 0.5)
        plain = np.maximum(preference, 1 - preference) >= SURE
        near = np.select([plain, strength == 0], [1, -1], np.maximum(strength - 2, 0))
        far = np.where(plain, np.inf, strength + 1)
        low, high = np.where(preference < 0.5, [-far, -near], [near, far])
        undecided = ~plain
        chance = np.where(undecided, undecided.mean(), 1 - undecided.mean()) / np.where(preference == 0.5, 1, 2)
        return cls(low, high, chance, FIRST_MARGIN if undecided.any() else 1e-9)

    def refitted(self, mean: Floats, variance: Floats) -> Self:
        """With the likeliest margin near this one, and the mean of the lapse rate's posterior."""
        margins = self.margin * np.array([1, 0.85, 1.15] if np.isfinite(self.high - self.low).any() else [1])
        below, above = self._bounds(mean, variance, margins[:, None])
        lapses = LAPSES[:, None, None]
        scores = np.log(lapses * self.chance + (1 - lapses) * (normal_cdf(above) - normal_cdf(below))).sum(axis=2)
        best = scores.max(axis=0).argmax()
        odds = LAPSE_PRIOR * np.exp(scores[:, best] - scores.max())
        return replace(self, margin=float(margins[best]), lapse=float(odds @ LAPSES / odds.sum()))

    def tilted_moments(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of p(answer | d) N(d): Rasmussen and Williams (2006), section 3.6."""
        below, above = self._bounds(mean, variance, self.margin)
        probability = self._probability(below, above)
        at_below, at_above = (1 - self.lapse) * np.exp(-np.square([below, above]) / 2) / math.sqrt(2 * math.pi)
        slope = (at_below - at_above) / probability / np.sqrt(variance + 1)
        curvature = slope**2 + (above * at_above - below * at_below) / probability / (variance + 1)
        return mean + variance * slope, variance * (1 - variance * curvature)

    def loo_score(self, mean: Floats, variance: Floats) -> float:
        """The log-odds, against chance, with which the belief predicts the answers."""
        return float(np.log(self._probability(*self._bounds(mean, variance, self.margin)) / self.chance).sum())

    def _probability(self, below: Floats, above: Floats) -> Floats:
        return self.lapse * self.chance + (1 - self.lapse) * (normal_cdf(above) - normal_cdf(below))

    def _bounds(self, mean: Floats, variance: Floats, margin: Floats | float) -> Floats:
        scores = [(bound * margin - mean) / np.sqrt(variance + 1) for bound in (self.low, self.high)]
        return np.asarray(np.clip(scores, -_FAR, _FAR))
