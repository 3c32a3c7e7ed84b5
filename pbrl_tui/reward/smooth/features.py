"""Which axes the model gets: the recorded features that may matter, and the interactions and changes that do.

Candidates come in families. Each is screened by the evidence that it would add alone (Fan and Lv, 2008), the best few
are fitted together, and they stay if they raise the leave-one-out score by more than the log of the family's size.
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
MARGIN = 1.0
"""In nats."""
SLACK = 3.0
MIN_Z = 1.5
MIN_SHARE = 1 / 3
"""A family's part in the differences between clips, by root mean square. A lesser one only patches the model."""
MAX_VALUES = 2e7
"""Screening reads a sample of the steps, so as to compute no more values than this."""


def modelled(dataset: PreferenceDataset, *, interactions: bool, shaping: bool) -> Model:
    """The model of the dataset's axes, with whatever other axes the labels support."""
    model = Model.over(dataset, dataset.axes) if len(dataset.axes) <= MAX_AXES else _screened(dataset)
    columns, plain = dataset.steps.columns, [axis.feature for axis in dataset.axes if axis.level is None]
    by_name = [axis for axis in vectors.named(plain, dataset.actions) if interactions and axis.feature not in columns]
    by_search = [a for a in vectors.searched(plain, dataset.actions) if interactions and a.feature not in columns]
    by_search = [a._replace(absolute=True) if len(a.reads) == 2 else a for a in by_search]
    if found := _supported(model, [by_name, by_search], TRIED_INTERACTIONS):
        model = Model.over(dataset, [*model.axes, *(axis._replace(absolute=False) for axis in found)])

    # Potential-based shaping (Ng, Harada and Russell, 1999) pays for a step's change in a function of the state.
    states = [axis for axis in dict.fromkeys([*model.axes, *by_name]) if shaping and axis.level is None]
    states = [axis for axis in states if all(f"next.{name}" in columns for name in axis.reads)]
    states += [axis._replace(absolute=True) for axis in states if axis.straddles(model.dataset.columns)]
    if found := _supported(model, [[axis._replace(change=True) for axis in states]], TRIED_CHANGES):
        model = Model.over(dataset, [*model.axes, *found])
    return model


def _screened(dataset: PreferenceDataset) -> Model:
    """Adds in each round the axis that promises most, by its value or its absolute value, and any that stand out."""
    model = Model.over(dataset, dataset.axes[:1])
    candidates = [axis._replace(absolute=absolute) for axis in dataset.axes for absolute in (False, True)]
    sums = np.column_stack([model.dataset.totals(axis.read(model.dataset.steps.columns)[model.dataset.rows]) for axis in candidates])
    for round_ in range(ROUNDS):
        gains = _gains(model, sums).reshape(-1, 2).max(axis=1) - np.log(len(candidates))
        best = [at for at in np.argsort(-gains) if dataset.axes[at] not in model.axes][: MAX_AXES // ROUNDS]
        new = [dataset.axes[at] for at in best if gains[at] > -SLACK or (at == best[0] and not round_)]
        if not new:
            break
        model = Model.over(dataset, [*model.axes[not round_ :], *new])
    return model


def _supported(model: Model, families: Sequence[Sequence[Axis]], tried: int) -> list[Axis]:
    candidates = [axis for family in families for axis in family]
    if not candidates:
        return []
    prices = np.array([np.log(len(family)) + MARGIN for family in families for _ in family])
    sample = model.dataset.thinned(int(MAX_VALUES / max(len(candidates), 2000)))
    promise = _gains(model, _sums(sample, candidates)) - prices
    best = np.argsort(-promise)[:tried]
    if promise[best[0]] + prices[best[0]] < prices[best[0]] - SLACK - 1 and tried == TRIED_INTERACTIONS:
        return []
    sums, last = _sums(model.dataset, [candidates[at] for at in best]), slice(-len(best), None)
    posterior = model.with_terms(sums)
    weights = sparse(posterior.mean[last], posterior.covariance[last, last])
    theirs = model.dataset.differences(sums[:, list(weights)] @ np.array(list(weights.values())))
    whole = model.dataset.differences(np.c_[model.features, sums] @ posterior.mean)
    gain = posterior.sites.loo_score - model.posterior.sites.loo_score
    if DEBUG:
        print(len(model.dataset.left), "gain", round(gain, 1), "share", round(np.linalg.norm(theirs) / np.linalg.norm(whole), 2), [(candidates[best[at]].name, round(promise[best[at]], 1)) for at in weights], prices.max())
    if gain <= prices[best[list(weights)]].max() or np.linalg.norm(theirs) <= MIN_SHARE * np.linalg.norm(whole):
        return []
    return [candidates[best[at]] for at in weights]

DEBUG = False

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
        return np.nan_to_num(sums / np.abs(sums).max(axis=0), posinf=0, neginf=0)


def _gains(model: Model, sums: Floats) -> Floats:
    """The log evidence gained by a weight on each of (clips, candidates) `sums`, if it might explain most labels."""
    scale = np.sqrt(np.mean(model.dataset.differences(sums) ** 2, axis=0))
    return model.posterior.gains(sums[:, 0], sums / np.maximum(scale, 1e-12), SIGNAL**2)[0]
