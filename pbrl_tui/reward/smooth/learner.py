"""The default learner: fit a Bayesian model of the step reward, then the small tree that best stands in for it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.dataset import Axis, PreferenceDataset
from pbrl_tui.reward.protocol import Learnt
from pbrl_tui.reward.smooth.basis import Basis
from pbrl_tui.reward.smooth.boxes import box_search, score
from pbrl_tui.reward.smooth.distil import distil
from pbrl_tui.reward.smooth.grid import Binned, Grid, edges_of
from pbrl_tui.reward.smooth.model import Model
from pbrl_tui.reward.smooth.pessimism import cautious
from pbrl_tui.reward.tree import Leaf, Tree, flat
from pbrl_tui.settings import Learning, Training

MAX_RULES = 12
LABELS_PER_RULE = 4
"""Beyond the first split. A label is worth a bit at most, and a rule needs a feature, a threshold and a value."""
BINS, MAX_THRESHOLDS = 96, 800
MAX_UNLABELLED = 20_000
SHARP_LABELS = 60
"""Fewer labels than this cannot tell an edge from a slope."""
TELLING_LABELS = 40
"""Fewer choices than this cannot be told from a coin's."""
SHAKY, HOPELESS = 0.1, 20.0
"""With more doubt than the first, the reward may be noise; with more than the second, it is."""
CAUTION, MIN_CAUTION, MAX_CAUTION = 3.0, 0.05, 0.25
"""The discount on the best leaf's margins, in the reward's standard deviations: per root of doubt, and its limits."""
TEMPERATURE = 5.0
"""A model that falls this many nats behind the best has 1/e of its say."""


class Smooth:
    loss, queries, batched = "The share of the smooth model that the rules miss", "informative", False

    def learn(self, dataset: PreferenceDataset, settings: Learning, previous: Tree) -> Learnt:
        gamma = settings.gamma if isinstance(settings, Training) else Training.gamma
        return Learnt(*_learn(dataset, settings.max_rules or MAX_RULES, gamma))


def distilled(dataset: PreferenceDataset, rewards: Floats, settings: Learning) -> Learnt:
    """The rules that best match any (rows,) `rewards`, with their fidelity."""
    if np.ptp(rewards) == 0:
        return Learnt(flat(), fidelity=1.0)
    grid = Grid({axis: edges_of(axis.read(dataset.columns), BINS) for axis in dataset.axes or [Axis("ended")]})
    trees, curve, _ = distil(Binned.of(dataset, grid), rewards, settings.max_rules or MAX_RULES, doubt=0)
    return Learnt(
        trees[-1], curve, fidelity=float(1 - np.var(rewards - trees[-1].rewards(dataset.columns)) / rewards.var())
    )


def _learn(dataset: PreferenceDataset, most: int, gamma: float) -> tuple[Tree, list[float], Model | None]:
    """The tree, its error at each size, and the model. Labels that say nothing give a flat tree."""
    if (dataset.preference == 0.5).all():
        return flat(), [], None
    most = min(most, 2 + bool(dataset.ended.any()) + len(dataset.left) // LABELS_PER_RULE)
    dataset = _thinned(dataset)
    shown, axes = dataset.shown, [*dataset.axes, *_stops(dataset)] or [Axis("ended")]
    rows = Binned.of(dataset, Grid({axis: edges_of(axis.read(dataset.columns), BINS) for axis in axes}))
    labelled = rows.only(shown)
    model = Model.fitted(Basis.over(rows), labelled)
    reward = model.basis.rewards(rows, model.mean)
    fine = rows.on(_thresholds(model, rows))
    if len(dataset.left) >= SHARP_LABELS and np.ptp(reward[shown]) > 1e-9:
        model, reward = _averaged(
            [model.with_boxes({}), *box_search(model, labelled.on(fine.grid), reward[shown])], rows
        )
    doubt = model.doubt
    if doubt > HOPELESS or (doubt > SHAKY and _guessing(model)):
        return flat(), [], model
    if np.ptp(reward) <= 1e-9:
        return Tree((), {0: Leaf(float(reward[0]))}), [], model
    trees, curve, _ = distil(fine, reward, most, doubt, gamma)
    discount = min(CAUTION * np.sqrt(doubt), MAX_CAUTION)
    tree = cautious(trees, dataset, most, float(discount * reward.std())) if discount > MIN_CAUTION else trees[-1]
    return _with_spreads(tree, model, rows), curve, model


def _stops(dataset: PreferenceDataset) -> Iterator[Axis]:
    """Whether a measure is exactly 0, if it is at some endings. Stopped or used up is no small amount, but a kind."""
    for axis in dataset.axes:
        final = axis.read(dataset.columns)[dataset.ended]
        others = final[final != 0]
        if len(others) < len(final) and len(np.unique(others)) > max(2, len(others) / 2):
            yield Axis(axis.feature, level=0.0)


def _guessing(model: Model) -> bool:
    """Whether many choices are predicted no better than choices made by a coin would seem to be."""
    beyond = np.count_nonzero(model.dataset.preference != 0.5) - TELLING_LABELS
    return bool(beyond > 0 and model.posterior.sites.loo_score < min(beyond / 10, 10))


def _averaged(models: list[Model], rows: Binned) -> tuple[Model, Floats]:
    """The best of `models`, and their mean reward on its scale. Labels often fit a slope and an edge equally well."""
    least = max(map(score, models)) - 4 * TEMPERATURE
    models = [model for model in models if score(model) >= least]
    scores = np.array([score(model) for model in models])
    rewards = np.array([model.basis.rewards(rows, model.mean) for model in models])
    odds, sizes = np.exp((scores - scores.max()) / TEMPERATURE), np.maximum(rewards.std(axis=1), 1e-12)
    return models[scores.argmax()], odds / odds.sum() * sizes[scores.argmax()] / sizes @ rewards


def _thinned(dataset: PreferenceDataset) -> PreferenceDataset:
    """`dataset` with an even sample of its unlabelled steps, each standing for those left out."""
    spare = np.flatnonzero(~dataset.shown & ~dataset.ended)
    stride = len(spare) // MAX_UNLABELLED + 1
    if stride == 1:
        return dataset
    weights = dataset.weights.copy()
    weights[spare] = stride * (np.arange(len(spare)) * 0.6180339887498949 % 1 < 1 / stride)  # in step with no cycle
    return replace(dataset, weights=weights).only(weights > 0)


def _thresholds(model: Model, rows: Binned) -> Grid:
    """Where boxes and the tree may cut: along the axes that matter most, and along their magnitudes."""
    dataset, profiles = rows.dataset, model.basis.profiles(model.mean)
    phase = dataset.ended.astype(np.int64)
    matters = (profiles**2 * rows.histogram(phase >= 0, dataset.weights, phase, 2)).sum(axis=0)
    edges = {}
    for axis in sorted(rows.grid.edges, key=lambda axis: -matters[rows.grid.spans[axis]].sum()):
        edges[axis], absolute = rows.grid.edges[axis], axis._replace(absolute=True)
        if axis.straddles(dataset.columns) and len(edges[axis]) > 2:
            edges[absolute] = edges_of(absolute.read(dataset.columns), BINS // 2)
        if sum(map(len, edges.values())) >= MAX_THRESHOLDS:
            break
    return Grid(edges)


def _with_spreads(tree: Tree, model: Model, rows: Binned) -> Tree:
    """`tree` with the standard deviation of each leaf's lead over the average step."""
    members = tree.rows(rows.dataset.columns)
    leaf = np.empty(len(rows.dataset.weights), np.int64)
    for index, each in enumerate(members.values()):
        leaf[each] = index
    sums, steps = model.basis.sums(rows, leaf, len(members)), np.bincount(leaf, rows.dataset.weights)
    leads = sums / steps[:, None] - sums.sum(axis=0) / steps.sum()
    spreads = np.sqrt(np.maximum(np.einsum("ij,ij->i", leads @ model.posterior.covariance, leads), 0)).tolist()
    return replace(tree, leaves={n: tree.leaves[n]._replace(spread=s) for n, s in zip(members, spreads, strict=True)})
