"""The default learner: fit a Bayesian model of the step reward, then write the shortest rules that stand in for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward import normalise
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.protocol import Learnt, Record
from pbrl_tui.reward.rule_list import Box, RuleList
from pbrl_tui.reward.smooth import cart, features
from pbrl_tui.reward.smooth.boxes import box_search, score
from pbrl_tui.reward.smooth.grid import Binned, Grid
from pbrl_tui.reward.smooth.model import Model
from pbrl_tui.reward.smooth.projection import Part, Projection
from pbrl_tui.settings import Learning, Training

MAX_RULES, MAX_NUMBERS = 12, 28
MAX_AXES = 16
"""The rules choose among this many axes: those that matter most."""
NEGLIGIBLE = 1e-3
"""No term reads an axis that adds less than this share of the variance that the first does."""
SAMPLE, DRAWS = 4000, 32
PRICE, UNCERTAIN_PRICE = 0.001, 0.02
"""A number must explain this share of the reward's variance, and this much more for each unit of uncertainty."""
SIDE_PRICE = 1.0
"""In nats of leave-one-out score."""
SHARP_LABELS = 90
"""Fewer labels than this cannot tell an edge from a slope."""
TELLING_LABELS = 40
"""Fewer choices than this cannot be told from a coin's."""
SHAKY, HOPELESS = 0.1, 20.0
"""With more uncertainty than the first, the reward may be noise; with more than the second, it is."""
TEMPERATURE = 2.5
"""A model that falls this many nats behind the best has 1/e of its weight."""


class Smooth:
    loss, queries, batched = "The share of the smooth model that the rules miss", "informative", False

    def learn(self, dataset: PreferenceDataset, settings: Learning, previous: Record) -> Learnt:
        if (dataset.preference == 0.5).all():
            return Learnt()
        dataset = replace(dataset, axes=[*dataset.axes, *_stops(dataset)] or [Axis("ended")])
        sample = dataset.thinned(SAMPLE)
        models, grid = _with_boxes(features.screened(dataset), sample)
        for find in () if settings.features else (features.interactions, features.changes):
            if found := find(best := max(models, key=score)):
                models, grid = _with_boxes(Model.over(dataset, [*best.axes, *found]), sample)
        rows = Binned.of(sample, models[0].basis.grid)
        model, draws, boxes = _averaged(models, rows)
        if np.ptp(draws[0]) <= 1e-9:
            return Learnt(RuleList().rescaled(-float(draws[0, 0]), 1), model=model)
        if model.uncertainty > HOPELESS or (model.uncertainty > SHAKY and _guessing(model)):
            return Learnt(model=model)
        added = model.ranked(rows)
        used = {axis.feature for axis in added if added[axis] >= NEGLIGIBLE * max(added.values())}
        used |= {side.axis.feature for box in boxes for side in box.sides}
        grid = Grid({a: edges for a, edges in grid.edges.items() if a.feature in used or not settings.formulas})
        price = PRICE + UNCERTAIN_PRICE * min(model.uncertainty, 1)
        incumbents = list(Part.from_records(previous.get("parts", ()), [*grid.edges, *dataset.axes]))
        projection = Projection(
            sample, _weights(sample, settings), draws, price, model.dataset, incumbents, model.uncertainty
        )
        drafts = list(_drafts(projection, rows.on(grid or rows.grid), boxes, settings))
        learnt = max(drafts, key=lambda each: _label_score(each.rules, model)) if drafts[1:] else drafts[0]
        return replace(learnt, model=model)


def distilled(dataset: PreferenceDataset, rewards: Floats, settings: Learning) -> Learnt:
    """The shortest rules that match any (rows,) `rewards`. The record's `fidelity` is their R² over the steps."""
    sample = dataset.thinned(SAMPLE)
    mean = rewards[np.searchsorted(dataset.rows, sample.rows)]
    if np.ptp(mean) == 0 or not dataset.axes:
        return Learnt(RuleList().rescaled(-float(mean.mean()), 1), {"fidelity": float(np.ptp(rewards) == 0)})
    rows = Binned.of(sample, Grid.over(sample, dataset.axes))
    ranked = sorted(dataset.axes, key=lambda axis: -rows.explained(axis, mean))
    rows = rows.on(_with_absolutes(ranked[:MAX_AXES], rows))
    nodes = cart.grow(rows, mean, sample.weights, 2 * MAX_RULES)[0]
    projection = Projection(sample, _weights(sample, settings), mean[None], PRICE, dataset)
    learnt = next(_drafts(projection, rows, nodes, settings))
    fidelity = 1 - np.var(rewards - learnt.rules.rewards(dataset.columns)) / rewards.var()
    return replace(learnt, record={**learnt.record, "fidelity": float(fidelity)})


def _drafts(projection: Projection, rows: Binned, boxes: Sequence[Box], settings: Learning) -> Iterator[Learnt]:
    """The rules that best match the reward; then, if those have edges, the best that have none."""
    most = settings.max_rules or MAX_RULES
    if settings.formulas:
        sums, numbers = projection.additive(list(rows.grid.edges), boxes), MAX_NUMBERS * max(most / MAX_RULES, 1)
    else:
        leaves = cart.grow(rows, projection.draws[0], projection.weights, most)[1]
        sums, numbers = iter([([Part(leaf) for leaf in leaves if leaf.sides], list[float]())]), np.inf
    for parts, curve in sums:
        draft = projection.rules(parts, most, numbers)
        yield Learnt(
            draft.rules, {"curve": curve, "loss": 1 - draft.explained, "parts": [p.to_record() for p in parts]}
        )


def _label_score(rules: RuleList, model: Model) -> float:
    """The labels decide between an edge and a slope, which the model's mean may match equally well."""
    sides = sum(len(rule.box.sides) for rule in rules.rules)
    return model.loo_score_of(normalise.sums(rules, model.dataset)) - SIDE_PRICE * sides


def _weights(sample: PreferenceDataset, settings: Learning) -> Floats:
    """(rows,) An absorbing state counts for no more steps than the agent looks ahead."""
    horizon = (settings if isinstance(settings, Training) else Training()).effective_horizon
    return np.where(sample.ended, np.minimum(sample.weights, horizon), sample.weights)


def _with_boxes(model: Model, sample: PreferenceDataset) -> tuple[list[Model], Grid]:
    """`model` with each set of boxes that a search passes through, and the grid of the axes that matter most."""
    rows = Binned.of(sample, model.basis.grid)
    grid, mean = _with_absolutes(list(model.ranked(rows))[:MAX_AXES], rows), model.basis.rewards(rows, model.mean)
    if len(sample.left) < SHARP_LABELS or np.ptp(mean) <= 1e-9:
        return [model], grid
    states = Grid({axis: edges for axis, edges in grid.edges.items() if not axis.change})
    seeds = cart.grow(rows.on(states), mean, sample.weights, 4 + bool(sample.ended.any()))[0]
    return [model.with_boxes({}), *box_search(model, model.rows.on(states), seeds)], grid


def _stops(dataset: PreferenceDataset) -> Iterator[Axis]:
    """Whether a measure is exactly 0, if it is at some endings. Stopped or used up is no small amount, but a kind."""
    endings = dataset.only(dataset.ended)
    for axis in dataset.axes:
        final = axis.read(endings.columns)
        others = final[final != 0]
        if len(others) < len(final) and len(np.unique(others)) > max(2, len(others) / 2):
            yield Axis(axis.feature, level=0.0)


def _guessing(model: Model) -> bool:
    """Whether many choices are predicted no better than choices made by a coin would seem to be."""
    beyond = np.count_nonzero(model.dataset.preference != 0.5) - TELLING_LABELS
    return bool(beyond > 0 and model.posterior.sites.loo_score < min(beyond / 10, 10))


def _averaged(models: list[Model], rows: Binned) -> tuple[Model, Floats, list[Box]]:
    """The best of `models`; their mean reward on its scale, then its draws less their mean; and all their boxes.

    Labels often fit a slope and an edge equally well.
    """
    least = max(map(score, models)) - 4 * TEMPERATURE
    models = [model for model in models if score(model) >= least]
    scores = np.array([score(model) for model in models])
    rewards = np.array([model.basis.rewards(rows, model.mean) for model in models])
    odds, sizes = np.exp((scores - scores.max()) / TEMPERATURE), np.maximum(rewards.std(axis=1), 1e-12)
    best = models[scores.argmax()]
    mean = odds / odds.sum() * sizes[scores.argmax()] / sizes @ rewards
    deviations = best.basis.rewards(rows, best.posterior.deviations(DRAWS)).T
    return best, np.vstack([mean, deviations]), list(dict.fromkeys(box for model in models for box in model.boxes))


def _with_absolutes(axes: Sequence[Axis], rows: Binned) -> Grid:
    """The grid along `axes`, and along the absolute values of those that take both signs."""
    edges = {axis: rows.grid.edges[axis] for axis in axes}
    signed = [a for a in axes if len(edges[a]) > 2 and not a.change and a.straddles(rows.dataset.columns)]
    return Grid(edges | Grid.over(rows.dataset, [axis._replace(absolute=True) for axis in signed]).edges)
