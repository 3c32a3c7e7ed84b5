"""What labels say about the weights of a linear utility, by expectation propagation (Minka, 2001).

A rater sees the gap between two clips' utilities plus standard normal noise, and says which interval it lies in: above
the margin for "left", within it for a tie. Now and then the rater lapses and answers at random.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbrl_tui.reward.steps import Floats, Ints

SURE = 0.9
"""A preference this strong is a plain choice."""
FAR = 1e9
LAPSES = np.array([0.002, 0.02, 0.06, 0.12, 0.2, 0.3, 0.4])
LAPSE_PRIOR = np.array([0.3, 0.2, 0.15, 0.15, 0.1, 0.06, 0.04])
DAMPING = 0.7
SPREAD = 2.0
SIGNAL = 6.0
OVERALL = 2.0

_POINTS = np.linspace(-8.5, 8.5, 4001)
_CDF = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _POINTS])


def normal_cdf(z: Floats) -> Floats:
    """Φ, to within 1e-6: importing SciPy's would take longer than a small fit."""
    return np.asarray(np.interp(z, _POINTS, _CDF))


def normal_pdf(z: Floats) -> Floats:
    return np.exp(-np.minimum(z * z, 200) / 2) / math.sqrt(2 * math.pi)


def intervals(preference: Floats) -> tuple[Floats, Floats]:
    """Where each answer places the gap, in margins: a tie in (-1, 1), 0.7 in (1, 3), a plain choice beyond 1."""
    centre = 10 * (preference - 0.5)
    left, right = preference >= SURE, 1 - preference >= SURE
    return np.select([left, right], [1, -FAR], centre - 1), np.select([left, right], [FAR, -1], centre + 1)


def tilt(mean: Floats, variance: Floats, low: Floats, high: Floats, lapse: float) -> tuple[Floats, Floats, Floats]:
    """An answer's probability under a normal belief about the gap, and the gap's mean and variance given the answer."""
    deviation = np.sqrt(variance + 1)
    a, b = (low - mean) / deviation, (high - mean) / deviation
    probability = lapse / 2 + (1 - lapse) * (normal_cdf(b) - normal_cdf(a))
    at_a, at_b = ((1 - lapse) * normal_pdf(z) / probability for z in (a, b))
    slope = (at_a - at_b) / deviation
    curvature = slope**2 + (b * at_b - a * at_a) / deviation**2
    return probability, mean + variance * slope, variance * (1 - variance * curvature)


@dataclass(frozen=True)
class Sites:
    """Each label as a Gaussian factor exp(shift × gap - precision × gap² / 2), and what is known of the rater."""

    precision: Floats
    shift: Floats
    margin: float
    lapse: float = 0.1
    foresight: float = 0.0
    """The log-odds, against a coin, with which each choice is predicted from all the other labels."""

    @classmethod
    def blank(cls, preference: Floats) -> Self:
        undecided = np.mean(np.maximum(preference, 1 - preference) < SURE)
        return cls(np.zeros(len(preference)), np.zeros(len(preference)), SIGNAL * float(undecided))

    def updated(self, mean: Floats, variance: Floats, low: Floats, high: Floats) -> Self:
        """One parallel sweep, from each gap's posterior `mean` and `variance`."""
        variance = np.maximum(variance, 1e-9)
        kept = np.maximum(1 - variance * self.precision, 1e-6)
        mean, variance = (mean - variance * self.shift) / kept, variance / kept  # as if this label were unknown
        deviation = np.sqrt(variance + 1)

        margins = self.margin * np.array([0.7, 0.9, 1, 1.1, 1.4] if self.margin else [0])[:, None]
        fits = normal_cdf((high * margins + np.where(high == FAR, FAR, 0) - mean) / deviation) - normal_cdf(
            (low * margins - np.where(low == -FAR, FAR, 0) - mean) / deviation
        )
        scores = np.log(LAPSES[:, None, None] / 2 + (1 - LAPSES[:, None, None]) * fits).sum(axis=2)
        best = scores.max(axis=0).argmax()
        odds = LAPSE_PRIOR * np.exp(scores[:, best] - scores.max())
        lapse, margin = float(odds @ LAPSES / odds.sum()), float(margins[best, 0])

        low, high = np.where(low == -FAR, low, low * margin), np.where(high == FAR, high, high * margin)
        _, new_mean, new_variance = tilt(mean, variance, low, high, lapse)
        # A suspected lapse would widen the belief. Letting it only move the mean keeps the sweep stable.
        precision = np.clip(1 / np.maximum(new_variance, 1e-12) - 1 / variance, 0, 1)
        shift = new_mean * precision + (new_mean - mean) / variance
        side = np.sign(np.sign(low + high))
        chosen = np.log(lapse + 2 * (1 - lapse) * normal_cdf(side * mean / deviation))
        return replace(
            self,
            precision=self.precision + DAMPING * (precision - self.precision),
            shift=self.shift + DAMPING * (shift - self.shift),
            margin=margin,
            lapse=lapse,
            foresight=float(chosen.sum()),
        )


@dataclass(frozen=True)
class Posterior:
    mean: Floats
    covariance: Floats
    relevance: Floats
    """(groups,) the log of each group's fitted prior variance over its expected one."""
    sites: Sites


def infer(
    gaps: tuple[Floats, Floats],
    known: Floats,
    preference: Floats,
    prior: Floats,
    group: Ints,
    relevance: Floats,
    sites: Sites,
    sweeps: int,
) -> Posterior:
    """Fit weights w, given labels on the gaps `outer @ inner @ w + known`, where `outer, inner = gaps`.

    A sweep is cubic in the inner size of that product. Weight j has the prior variance `prior[j]` times
    `exp(relevance[group[j]])`, and each relevance climbs the evidence, tied to the others by a normal hyperprior.
    """
    outer, inner = gaps
    low, high = intervals(preference)
    for sweep in range(sweeps + 1):
        variances = prior * np.exp(relevance[group])
        kernel = (inner * variances) @ inner.T
        rooted = outer * np.sqrt(sites.precision)[:, None]
        information = rooted.T @ rooted
        shrink = np.linalg.inv(np.eye(len(kernel)) + information @ kernel)
        dual = shrink @ (outer.T @ (sites.shift - sites.precision * known))
        mean = variances * (dual @ inner)
        learnt = shrink @ information @ inner
        if sweep == sweeps:
            break
        variance = np.einsum("ij,ij->i", outer @ (kernel @ shrink), outer)
        sites = sites.updated(outer @ (kernel @ dual) + known, variance, low, high)
        if sweep >= 2:
            used = np.bincount(group, mean**2 / variances, len(relevance))
            measured = np.bincount(group, variances * np.einsum("ij,ij->j", inner, learnt), len(relevance))
            relevance = _climb(relevance, used, measured)
    covariance = np.diag(variances) - (inner * variances).T @ (learnt * variances)
    return Posterior(mean, (covariance + covariance.T) / 2, relevance, sites)


def _climb(relevance: Floats, used: Floats, measured: Floats) -> Floats:
    """A Newton step. The log evidence has the slope (used - measured) / 2 in each relevance (MacKay, 1992)."""
    count = len(relevance)
    hyperprior = np.linalg.inv(SPREAD**2 * np.eye(count) + OVERALL**2)
    slope = (used - measured) / 2 - hyperprior @ relevance
    step = np.linalg.solve(np.diag(np.maximum(used, measured) / 2) + hyperprior, slope)
    return np.asarray(relevance + np.clip(step, -1, 1))
