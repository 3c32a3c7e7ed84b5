"""Which axes the model gets: the recorded features that may matter, and the interactions and changes that do.

Candidates come in families. Each is screened by the evidence that it would add alone (Fan and Lv, 2008), the best few
are fitted together, and they stay if they add more log evidence than the log of the family's size.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.smooth import vectors
from pbrl_tui.reward.smooth.model import Model
from pbrl_tui.reward.smooth.posterior import SIGNAL

MAX_AXES = 100
"""With more than this, the recorded features are screened too."""
ROUNDS = 4
TRIED_INTERACTIONS, TRIED_CHANGES = 4, 16
MARGIN, MIN_PRICE = 1.0, 3.0
"""In nats. A candidate's price is the log of its family's size plus the first, and at least the second."""
SLACK = 4.0
"""Interactions are tried if one falls no further short of its price than this. Changes tell only together."""
MIN_Z = 1.5
MIN_SHARE = 1 / 3
"""A family's part in the differences between clips, by root mean square. A lesser one only patches the model."""
MAX_VALUES = 2e7
"""Screening reads a sample of the steps, so as to compute no more values than this."""


def interactions(model: Model) -> list[Axis]:
    dataset = model.dataset
    columns, plain = dataset.steps.columns, [axis.feature for axis in model.axes if axis.level is None]
    by_name = [axis for axis in vectors.named(plain, dataset.actions) if axis.feature not in columns]
    by_search = [axis for axis in vectors.searched(plain, dataset.actions) if axis.feature not in columns]
    by_search = [axis._replace(absolute=len(axis.reads) == 2) for axis in by_search]
    return [
        axis._replace(absolute=False) for axis in _supported(model, [by_name, by_search], TRIED_INTERACTIONS, SLACK)
    ]


def changes(model: Model) -> list[Axis]:
    """Potential-based shaping (Ng, Harada and Russell, 1999) pays for a step's change in a function of the state."""
    dataset = model.dataset
    columns, plain = dataset.steps.columns, [axis for axis in model.axes if axis.level is None]
    by_name = vectors.named([axis.feature for axis in plain if not axis.definition], dataset.actions)
    states = dict.fromkeys([*plain, *(axis for axis in by_name if axis.feature not in columns)])
    known = [axis for axis in states if all(f"next.{name}" in columns for name in axis.reads)]
    known += [axis._replace(absolute=True) for axis in known if axis.straddles(dataset.columns)]
    return _supported(model, [[axis._replace(change=True) for axis in known]], TRIED_CHANGES)


def screened(dataset: PreferenceDataset) -> Model:
    """Adds in each round the axis that promises most, by its value or its absolute value, and any that stand out."""
    if len(dataset.axes) <= MAX_AXES:
        return Model.over(dataset, dataset.axes)
    model = Model.over(dataset, dataset.axes[:1])
    candidates = [axis._replace(absolute=absolute) for axis in dataset.axes for absolute in (False, True)]
    sums = np.column_stack(
        [model.dataset.totals(axis.read(model.dataset.steps.columns)[model.dataset.rows]) for axis in candidates]
    )
    for round_ in range(ROUNDS):
        gains = _gains(model, sums).reshape(-1, 2).max(axis=1) - np.log(len(candidates))
        best = [at for at in np.argsort(-gains) if dataset.axes[at] not in model.axes][: MAX_AXES // ROUNDS]
        new = [dataset.axes[at] for at in best if gains[at] > -MARGIN or (at == best[0] and not round_)]
        if not new:
            break
        model = Model.over(dataset, [*model.axes[not round_ :], *new])
    return model


def _supported(model: Model, families: Sequence[Sequence[Axis]], tried: int, slack: float = np.inf) -> list[Axis]:
    candidates = [axis for family in families for axis in family]
    if not candidates:
        return []
    prices = np.array([max(np.log(len(family)) + MARGIN, MIN_PRICE) for family in families for _ in family])
    sample = model.dataset.thinned(int(MAX_VALUES / max(len(candidates), 2000)))
    promise = _gains(model, _sums(sample, candidates)) - prices
    best = np.argsort(-promise)[:tried]
    if promise[best[0]] < -slack:
        return []
    sums, last = _sums(model.dataset, [candidates[at] for at in best]), slice(-len(best), None)
    posterior = model.with_terms(sums)
    weights = sparse(posterior.mean[last], posterior.covariance[last, last])
    theirs = model.dataset.differences(sums[:, list(weights)] @ np.array(list(weights.values())))
    whole = model.dataset.differences(np.c_[model.features, sums] @ posterior.mean)
    # The Savage-Dickey ratio understates a term that explains all the labels, since its size is then unknown.
    gain = max(posterior.joint_bayes_factor(last), posterior.sites.loo_score - model.posterior.sites.loo_score)
    if gain <= prices[best[list(weights)]].max() or np.linalg.norm(theirs) <= MIN_SHARE * np.linalg.norm(whole):
        return []
    return [candidates[best[at]] for at in weights]


def sparse(mean: Floats, covariance: Floats) -> dict[int, float]:
    """Backward elimination: the normal belief is conditioned on its least sure weight being 0, while one is unsure."""
    left = list(range(len(mean)))
    while len(left) > 1:
        variances = np.maximum(covariance[left, left], 1e-300)
        scores = np.abs(mean[left]) / np.sqrt(variances)
        if scores.min() >= MIN_Z:
            break
        weakest = left.pop(place := int(scores.argmin()))
        slopes = covariance[weakest] / variances[place]
        mean, covariance = mean - slopes * mean[weakest], covariance - np.outer(slopes, covariance[weakest])
    return {at: float(mean[at]) for at in left}


def _sums(dataset: PreferenceDataset, axes: Iterable[Axis]) -> Floats:
    """(clips, axes) scaled to a greatest size of 1. A sum that overflows is 0."""
    with np.errstate(all="ignore"):
        sums = np.column_stack([dataset.totals(axis.read(dataset.columns) * ~dataset.ended) for axis in axes])
        return np.asarray(np.nan_to_num(sums / np.abs(sums).max(axis=0), posinf=0, neginf=0))


def _gains(model: Model, sums: Floats) -> Floats:
    """The log evidence gained by a weight on each of (clips, candidates) `sums`, if it might explain most labels."""
    scale = np.sqrt(np.mean(model.dataset.differences(sums) ** 2, axis=0))
    return np.asarray(model.posterior.gains(sums[:, 0], sums / np.maximum(scale, 1e-12), SIGNAL**2)[0])
