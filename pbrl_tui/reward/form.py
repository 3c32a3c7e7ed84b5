"""Fits the `?`s of a form: rules whose terms a person has written, and whose weights the labels decide.

A step's utility is Σ w φ(step), with a feature φ for each `?`, one for all the written numbers and one for the pins.
The likelihood and the prior are those of `smooth`, except that each w is positive.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbrl_dsl import Rule, Rules, Term
from pbrl_tui.data.arrays import Floats, Mask
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.smooth.posterior import DAMPING, SIGNAL, Prior, Sites

SWEEPS = 40
WRITTEN, PINNED = -2, -1
"""The places of the features that follow those of the `?`s."""


@dataclass(frozen=True)
class FormModel:
    form: Rules
    mean: Floats
    covariance: Floats
    """Of the weights, in units of the rater's noise."""
    gradient: Floats
    """Of `unit`, in the weights."""

    @classmethod
    def fitted(cls, form: Rules, dataset: PreferenceDataset, episodes: int) -> Self:
        """`dataset` has every column that `form` reads.

        Written numbers set the reward's scale. If none varies, the reward is standardised over the first `episodes`.
        """
        features = _features(form, dataset)
        differences = dataset.differences(_totals(features, dataset))
        scales = np.sqrt(_second_moments(features, dataset, dataset.episode >= 0).diagonal())
        sizes = np.abs(features).max(axis=0)
        varies = scales > 1e-9 * sizes
        scales = np.select([varies, sizes > 0], [scales, sizes], 1.0)
        mean, covariance = _posterior(differences, scales, dataset.preference)
        moments = _second_moments(features, dataset, dataset.episode < episodes)
        moments[PINNED] = moments[:, PINNED] = 0
        if varies[WRITTEN]:
            gradient = np.eye(len(mean))[WRITTEN]
        elif (variance := mean @ moments @ mean) > 1e-18 * (mean @ scales) ** 2:
            gradient = moments @ mean / np.sqrt(variance)
        else:  # every step pays the same
            gradient = scales
        return cls(form, mean, covariance, gradient)

    @property
    def unit(self) -> float:
        """The utility of a reward of 1."""
        return float(self.gradient @ self.mean)

    def rules(self) -> list[Rule]:
        """The form's rules that are not pins, with w / unit for each `?`, and its spread by the delta method."""
        weights = self.mean / self.unit
        jacobian = (np.eye(len(weights)) - np.outer(weights, self.gradient)) / self.unit
        spreads = np.sqrt(np.maximum((jacobian @ self.covariance @ jacobian.T).diagonal(), 0))
        numbers = zip(weights, spreads, strict=True)
        return [
            rule.with_terms([_filled(term, *next(numbers)) if term.unknown else term for term in rule.terms])
            for rule in self.form.rules
            if not rule.pinned
        ]

    def utilities(self, dataset: PreferenceDataset) -> tuple[Floats, Floats]:
        totals = _totals(_features(self.form, dataset), dataset)
        return totals @ self.mean, totals @ self.covariance @ totals.T


def _filled(term: Term, weight: float, spread: float) -> Term:
    shown = float(f"{spread:.2g}") if spread > 1e-4 * weight else None  # a lone `?` is only the scale
    return replace(term, weight=term.weight * float(f"{weight:.3g}"), spread=shown, unknown=False)


def _features(form: Rules, dataset: PreferenceDataset) -> Floats:
    """(rows, weights) what each `?` would pay as 1, then what the written numbers pay, and what the pins pay."""
    matched = form.match(dataset.columns)
    unknown, known = [], np.zeros((2, len(matched)))
    for index, rule in enumerate(form.rules):
        for term in rule.terms:
            paid = np.where(matched == index, form.compute(term.value, dataset.columns), 0.0)
            if term.unknown:
                unknown.append(paid)
            else:
                known[PINNED if rule.pinned else WRITTEN] += paid
    return np.array([*unknown, *known]).T


def _totals(features: Floats, dataset: PreferenceDataset) -> Floats:
    return np.array([dataset.totals(column) for column in features.T]).T


def _second_moments(features: Floats, dataset: PreferenceDataset, rows: Mask) -> Floats:
    """Of the features in `rows`, about the mean absorbing state if there is one, as in `normalise.scale`."""
    ended, running = features[rows & dataset.ended], features[rows & ~dataset.ended]
    origin = (ended if len(ended) else running).mean(axis=0)
    return np.asarray(sum((each - origin).T @ (each - origin) / max(len(each), 1) for each in (ended, running)))


def _posterior(differences: Floats, scales: Floats, preference: Floats) -> tuple[Floats, Floats]:
    """The weights' mean and covariance, by expectation propagation, with a site for each label and for each w > 0.

    A priori, each term varies as much from step to step as any other. `scales` says how much each feature does.
    """
    differences, count = differences / scales, len(scales)
    if not len(preference):  # the moments of the half-normal prior
        return np.sqrt(2 / np.pi) / scales, np.diag((1 - 2 / np.pi) / scales**2)
    power = np.sum(differences**2) / len(differences) or 1.0
    prior = Prior(
        np.arange(count), np.full(count, count * SIGNAL**2 / power), np.ones(count), np.full(count, 1 / count)
    )
    sites, positive = Sites.blank(preference), np.zeros((2, count))
    for _ in range(SWEEPS):
        information = differences.T * sites.precision @ differences
        covariance = np.linalg.inv(information + np.diag(1 / prior.variances + positive[0]))
        mean = covariance @ (sites.shift @ differences + positive[1])
        positive += DAMPING * (_truncation_sites(mean, covariance.diagonal(), positive) - positive)
        if sites.precision.any():
            prior = prior.newton_step(mean**2 / prior.variances, 1 - covariance.diagonal() / prior.variances)
        sites = sites.updated(differences @ mean, np.sum(differences @ covariance * differences, axis=1))
    mean = np.maximum(mean, 1e-9 * np.abs(mean).max())  # positive, even if the sweeps have not converged
    return mean / scales, covariance / np.outer(scales, scales)


def _truncation_sites(mean: Floats, variance: Floats, sites: Floats) -> Floats:
    """(2, weights) the precision and shift of normal factors that stand for w > 0.

    With z = m / √v and λ = φ(z) / Φ(z), a cavity N(m, v) cut at 0 has mean m + λ √v and variance v (1 - λ (λ + z)).
    """
    from scipy.special import erfcx

    precision, shift = 1 / variance - sites[0], mean / variance - sites[1]
    z = np.maximum(shift / np.sqrt(precision), -100)
    ratio = np.sqrt(2 / np.pi) / erfcx(-np.minimum(z, 20) / np.sqrt(2))
    cut_precision = precision / (1 - ratio * (ratio + z))
    return np.array([cut_precision - precision, (z + ratio) / np.sqrt(precision) * cut_precision - shift])
