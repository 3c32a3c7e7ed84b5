"""The learner of Bewley and Lécué (2022), "Interpretable Preference-based Reinforcement Learning with Tree-Structured
Reward Functions". Equations carry the paper's numbers."""

from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.decimals import shortest
from pbrl_tui.reward.protocol import Learnt, Record
from pbrl_tui.reward.rule_list import Box, LearntRule, RuleList, Side, Term
from pbrl_tui.settings import Learning

MAX_RULES = 100
ROUNDING = 1e-9  # sums of thousands of terms agree only to about this


class Split(NamedTuple):
    """The test at `node`: `feature >= threshold`, or else `feature == threshold`. Node 0 is the root."""

    node: int
    feature: str
    threshold: float
    equal: bool = False

    def side(self, passed: bool) -> Side:
        axis = Axis(self.feature, self.threshold if self.equal else None)
        return Side(axis, 1.0 if self.equal else self.threshold, passed)

    def passes(self, dataset: PreferenceDataset) -> Mask:
        axis, threshold, _ = self.side(passed=True)
        return axis.read(dataset.columns) >= threshold


ENDED = Split(0, "ended", 1.0)
"""The first split wherever episodes terminate."""


def children(split: int) -> tuple[int, int]:
    """The nodes that the `split`-th split makes: for the steps that fail its test, and for those that pass."""
    return 2 * split + 1, 2 * split + 2


def leaves(splits: list[Split]) -> dict[int, Box]:
    """By node."""
    boxes = {0: Box(ended=False)}
    for index, split in enumerate(splits):
        ended, sides, _ = boxes.pop(split.node)
        for child, passed in zip(children(index), (False, True), strict=True):
            boxes[child] = Box(passed) if split == ENDED else Box(ended, (*sides, split.side(passed)))
    return boxes


def probits(preference: Floats, epsilon: float) -> Floats:
    """Φ⁻¹(y), with y clipped to [ε, 1-ε]."""
    return np.array([NormalDist().inv_cdf(y) for y in np.clip(preference, epsilon, 1 - epsilon)])


def fitness(left: Ints, right: Ints, targets: Floats, clips: int) -> Floats:
    """Equation 8. AᵀA is singular, so this is the solution of least norm: each connected group of clips has mean 0."""
    from scipy.sparse import coo_array
    from scipy.sparse.linalg import lsqr

    rows = np.arange(len(left))
    signs = np.repeat([1.0, -1.0], len(left))
    pairs = coo_array((signs, (np.r_[rows, rows], np.r_[left, right])), shape=(len(left), clips)).tocsr()
    return np.asarray(lsqr(pairs, targets, atol=1e-13, btol=1e-13, conlim=0, iter_lim=10 * clips)[0])


def component(counts: Floats, rates: Floats) -> tuple[float, float]:
    """Equations 9 and 10: a leaf's mean and variance, from each clip's steps in it and fitness per step μ/T."""
    if not counts.any():
        return 0.0, 0.0
    mean = np.average(rates, weights=counts)
    return float(mean), float(np.average((rates - mean) ** 2, weights=counts))


def labelling_loss(targets: Floats, gaps: Floats, variances: Floats, epsilon: float) -> float:
    """Equation 7, as a mean over labels. Predictions are clipped as labels are, and 0/0 counts as 0."""
    limit = NormalDist().inv_cdf(1 - epsilon)
    scores = np.where(np.abs(gaps) > ROUNDING, gaps, 0) / np.sqrt(np.maximum(variances, ROUNDING**4))
    return float(np.mean((targets - np.clip(scores, -limit, limit)) ** 2))


def best_threshold(values: Floats, weights: Floats, sums: Floats) -> tuple[float, float]:
    """Equation 11 along one axis of one leaf: the greatest fall in RSS, and its threshold.

    `values` are sorted, and `sums` are weights times fitness per step. The paper's threshold is an observed value; this
    is the shortest number that divides the observed values in the same way.
    """
    cuts = np.flatnonzero(values[1:] > values[:-1])
    if not len(cuts):
        return 0.0, 0.0
    total = weights.sum()
    below, excess = np.cumsum(weights)[cuts], np.cumsum(sums - weights * (sums.sum() / total))[cuts]
    gains = excess**2 * total / (below * (total - below))
    cut = cuts[gains.argmax()]
    return float(gains.max()), shortest(float(values[cut]), float(values[cut + 1]))


def grow(
    dataset: PreferenceDataset, rates: Floats, existing: list[Split], most: int
) -> tuple[list[Split], list[Floats]]:
    """Grow `existing` to `most` leaves by equation 11. Returns the splits, and each clip's steps in each node."""
    terminates = dataset.ended.any()
    dataset = dataset.only(dataset.shown)
    weights = dataset.weights * dataset.segments.cover(np.ones(len(rates)))[dataset.segment]
    sums = dataset.weights * dataset.segments.cover(rates)[dataset.segment]
    values = [axis.read(dataset.columns) for axis in dataset.axes]
    orders = {0: [np.argsort(each, kind="stable") for each in values or [weights]]}  # each leaf's rows, along each axis
    splits: list[Split] = []
    counts = [dataset.totals()]

    def divide(split: Split) -> None:
        passed = split.passes(dataset)
        parent = orders.pop(split.node)
        for child, side in zip(children(len(splits)), (~passed, passed), strict=True):
            orders[child] = [order[side[order]] for order in parent]
            counts.append(dataset.totals(rows=orders[child][0]))
        splits.append(split)

    def best(node: int) -> tuple[float, Split]:
        found = [(0.0, ENDED)]
        for axis, along, order in zip(dataset.axes, values, orders[node], strict=False):
            gain, threshold = best_threshold(along[order], weights[order], sums[order])
            equal = axis.level is not None
            found.append((gain, Split(node, axis.feature, threshold if axis.level is None else axis.level, equal)))
        return max(found, key=lambda each: each[0])

    if terminates and most > 1:
        divide(ENDED)
    # A split goes, with all below it, if its feature is now ignored or a pin has taken one of its sides.
    features = {axis.feature for axis in dataset.axes}
    renumbered = {1: 1, 2: 2} if splits and ENDED in existing else {0: len(splits)}
    for index, split in enumerate(existing):
        if split != ENDED and split.node in renumbered and split.feature in features and len(orders) < most:
            node = renumbered[split.node]
            passed = split.passes(dataset)[orders[node][0]]
            if passed.any() and not passed.all():
                renumbered.update(zip(children(index), children(len(splits)), strict=True))
                divide(split._replace(node=node))

    offers = {node: best(node) for node in orders}
    least = ROUNDING * float(np.sum(sums**2 / weights))
    while len(orders) < most:
        gain, split = offers.pop(max(offers, key=lambda node: offers[node][0]))
        if gain <= least:
            break
        divide(split)
        offers.update({node: best(node) for node in children(len(splits) - 1)})
    return splits, counts


class Paper:
    loss, queries, batched = "The labelling loss plus α for each leaf", "optimistic", True

    def learn(self, dataset: PreferenceDataset, settings: Learning, previous: Record) -> Learnt:
        """Sections 4.2 to 4.4. The curve is the pruning sweep: loss plus αm for m = 1, 2, ... leaves."""
        epsilon, alpha = settings.epsilon, settings.alpha
        targets = probits(dataset.preference, epsilon)
        unexplained = targets - dataset.differences(dataset.known)
        lengths = dataset.totals()
        rates = fitness(dataset.left, dataset.right, unexplained, len(lengths)) / np.maximum(lengths, 1)
        existing = [] if settings.regrow else [Split(**each) for each in previous.get("tree", {}).get("splits", ())]
        splits, counts = grow(dataset, rates, existing, settings.max_rules or MAX_RULES)
        components = [component(each, rates) for each in counts]

        def terms(node: int) -> Floats:
            mean, variance = components[node]
            difference = dataset.differences(counts[node])
            return np.array([difference * mean, difference**2 * variance])

        moments = terms(0)
        moments[0] += dataset.differences(dataset.known)
        curve = [labelling_loss(targets, moments[0], moments[1], epsilon) + alpha]
        for index, split in enumerate(splits):
            moments += sum(map(terms, children(index))) - terms(split.node)
            curve.append(labelling_loss(targets, moments[0], moments[1], epsilon) + alpha * (index + 2))

        kept = splits[: np.argmin(curve)]
        values = [Term(mean, variance**0.5) for mean, variance in components]
        rules = [LearntRule(box, (values[node],)) for node, box in leaves(kept).items()]
        record = {"tree": {"splits": [split._asdict() for split in kept]}, "curve": curve, "loss": min(curve)}
        return Learnt(_in_order(rules, dataset), record)


def _in_order(rules: list[LearntRule], dataset: PreferenceDataset) -> RuleList:
    """Endings, then the best leaves, and the busiest as `otherwise`."""
    live = [rule for rule in rules if not rule.box.ended]
    rules.remove(busiest := max(live, key=lambda rule: rule.box.holds(dataset.columns).sum()))
    rules.sort(key=lambda rule: (not rule.box.ended, -rule.terms[0].weight))
    return RuleList((*rules, busiest._replace(box=Box(ended=False))))


def optimistic_returns(counts: Floats, means: Floats, variances: Floats, optimism: float) -> Floats:
    """Equation 12, for (clips, leaves) `counts`."""
    return np.asarray(counts @ means + optimism * np.sqrt(counts**2 @ variances))


def pair_probabilities(optimistic: Floats, allowed: Mask) -> Floats:
    """Equation 13, normalised: Ψ. Where the offset δ leaves every weight at 0, all allowed pairs are equally likely."""
    sums = optimistic[:, None] + optimistic
    weights = np.where(allowed, sums - sums[allowed].min(), 0.0)
    if weights.max() <= ROUNDING:
        weights = allowed.astype(np.float64)
    return np.asarray(weights / weights.sum())


def batch_sizes(labels: int, label_episodes: int, batch_episodes: int) -> list[int]:
    """Equation 14: the labels to ask for after each batch of episodes, which may be none.

    Rounding the running total, not each batch, spends exactly the budget.
    """
    seen = [*range(0, label_episodes, batch_episodes), label_episodes]
    spent = [round(labels * n * (n - 1) / (label_episodes * (label_episodes - 1))) for n in seen]
    return [after - before for before, after in pairwise(spent)]
