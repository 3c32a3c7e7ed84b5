"""The small tree that best stands in for a reward: step by step, and in the order that it gives to episodes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.smooth.basis import Box, Side
from pbrl_tui.reward.smooth.grid import Binned
from pbrl_tui.reward.tree import ENDED, Leaf, Split, Tree, children
from pbrl_tui.settings import Training

MAX_STRETCHES = 200
ORDER = 1.0
"""The weight of errors in order, beside errors in the step reward."""
MIN_GAIN, DOUBTFUL_GAIN = 0.0005, 0.05
"""A split must remove this share of the error, and this much more for each unit of doubt about the reward."""
FINEST, DOUBTFUL_FINEST = 0.3, 5.0
"""Likewise, returns closer than this many standard deviations are not worth putting in order."""
FAVOUR = 0.5
"""Steps of the best episodes count this much more, and those of the worst this much less: agents head for the best."""


class Distilled(NamedTuple):
    trees: list[Tree]
    """As it grew."""
    curve: list[float]
    """The share of the error that is left with 1, 2, ... leaves."""
    boxes: list[Box]
    """Its nodes, in order of growth."""


@dataclass(frozen=True)
class _Cell:
    box: Box
    rows: Mask
    above: Floats
    """(2 + stretches, bins) of its rows at or above each bin: their weight, their sum of targets, then their part in
    each contrast. Bin 0 has them all."""

    @cached_property
    def norms(self) -> Floats:
        return np.asarray(self.above[0] + np.einsum("ij,ij->j", self.above[2:], self.above[2:]))


def effective_horizon(gamma: float) -> int:
    """Σ γᵗ = 1 / (1 - γ): the steps of an absorbing state that count for an agent with this discount."""
    return round(1 / (1 - gamma))


def stretches(dataset: PreferenceDataset) -> tuple[Ints, int]:
    """Each row's stretch, and their number. They are the episodes, cut where clips are, and joined if too many."""
    cut = (np.diff(dataset.segment, prepend=-1) > 0) & ~dataset.ended
    stretch = np.cumsum(cut | (np.diff(dataset.episode, prepend=-1) > 0)) - 1
    count = min(int(stretch[-1]) + 1, MAX_STRETCHES)
    return stretch * count // (stretch[-1] + 1), count


def contrasts(returns: Floats, doubt: float) -> Callable[[Floats], Floats]:
    """A map from (stretches, ...) sums to their differences between stretches that are near in rank.

    Each is divided by the spacing of `returns` around it, so that its error counts the stretches put out of order.
    """
    order, count = np.argsort(returns, kind="stable"), len(returns)
    rank, reach = np.arange(count), max(count // 10, 1)
    spacing = returns[order[np.minimum(rank + reach, count - 1)]] - returns[order[np.maximum(rank - reach, 0)]]
    spacing += (FINEST + DOUBTFUL_FINEST * np.sqrt(doubt)) * max(returns.std(), 0.03 / count)
    step = reach // 2 + 1
    near = order[np.where(rank + step < count, rank + step, np.maximum(rank - step, 0))]
    weight = np.sqrt(ORDER / count) / spacing
    return lambda sums: ((sums[order] - sums[near]).T * weight).T


def distil(rows: Binned, reward: Floats, most: int, doubt: float, gamma: float = Training.gamma) -> Distilled:
    """Grow a tree greedily by least squares. The contrasts tie the leaves together, so each split refits them all."""
    dataset, grid = rows.dataset, rows.grid
    stretch, count = stretches(dataset)
    steps = np.where(dataset.ended, np.minimum(dataset.weights, max(dataset.totals().max(), 1)), dataset.weights)
    steps /= steps.sum()
    returns = np.bincount(stretch, steps * reward, count)
    favour = 1 + FAVOUR * (2 * np.sort(returns).searchsorted(returns) / count - 1)
    absorbed = np.minimum(dataset.weights, effective_horizon(gamma))
    weights = favour[stretch] * np.where(dataset.ended, absorbed, dataset.weights)
    weights /= weights.sum()
    centre = weights @ reward
    unit = np.sqrt(weights @ (reward - centre) ** 2)
    target = (reward - centre) / unit
    contrast = contrasts(returns / unit, doubt)
    wanted = contrast(np.bincount(stretch, steps * target, count).astype(np.float64))
    total = 1 + wanted @ wanted
    together, weighted = np.zeros_like(stretch), weights * target

    def cell(box: Box, chosen: Mask) -> _Cell:
        sums = [rows.histogram(chosen, each, together, 1) for each in (weights, weighted)]
        return _Cell(
            box, chosen, grid.above(np.vstack([*sums, contrast(rows.histogram(chosen, steps, stretch, count))]))
        )

    boxes = [Box(bool(ended)) for ended in np.unique(dataset.ended)]
    splits: list[Split] = [ENDED] * (len(boxes) - 1)
    cells = {node: cell(box, box.holds(dataset)) for node, box in enumerate(boxes, len(splits))}
    trees, curve = [], [1.0] * len(splits)
    while True:
        whole = np.array([each.above[:, 0] for each in cells.values()])
        shares, parts = whole[:, 0], whole[:, 2:]
        inverse, pull = np.linalg.inv(np.diag(shares) + parts @ parts.T), whole[:, 1] + parts @ wanted
        values = inverse @ pull
        curve.append(float(1 - values @ pull / total))
        leaves = {node: Leaf(float(centre + unit * value)) for node, value in zip(cells, values, strict=True)}
        trees.append(Tree(tuple(splits), leaves))
        if len(cells) >= most:
            break

        gains, residual = [], wanted - values @ parts
        for index, each in enumerate(cells.values()):
            share, part = each.above[0], each.above[2:]
            overlap = parts @ part
            overlap[index] += share
            novelty = each.norms - np.einsum("ij,ij->j", overlap, inverse @ overlap)
            slope = each.above[1] - share * values[index] + residual @ part
            divides = np.minimum(share, shares[index] - share) > weights.min() / 2
            gains.append(np.where(divides, slope**2 / np.maximum(novelty, 1e-15), 0))
        index, cut = divmod(int(np.argmax(gains)), len(grid))
        if gains[index][cut] <= total * (MIN_GAIN + DOUBTFUL_GAIN * min(doubt, 1)):
            break

        node, (axis, threshold) = list(cells)[index], grid.floors[cut]
        parent, passed = cells.pop(node), axis.read(dataset.columns) >= threshold
        halves = [(parent.box.within(Side(axis, threshold, up)), parent.rows & (passed == up)) for up in (False, True)]
        small = int(halves[1][1].sum() < halves[0][1].sum())
        nodes = children(len(splits))
        cells[nodes[small]] = cell(*halves[small])
        cells[nodes[1 - small]] = _Cell(*halves[1 - small], parent.above - cells[nodes[small]].above)
        splits.append(axis.split(node, threshold))
        boxes += [box for box, _ in halves]
    return Distilled(trees, curve, boxes)
