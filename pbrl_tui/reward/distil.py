"""The small tree that best stands in for a reward, both step by step and summed over episodes."""

from dataclasses import dataclass

import numpy as np

from pbrl_tui.reward.grid import Grid
from pbrl_tui.reward.problem import Problem
from pbrl_tui.reward.steps import Floats, Ints
from pbrl_tui.reward.tree import ENDED, Leaf, Split, Tree, children

MOST_GROUPS = 256
RETURNS = 3.0
ENOUGH = 0.002


@dataclass
class Cell:
    """A leaf's rows. `above` has a column for each bin, for the rows in it or higher on its axis; column 0 has all."""

    rows: Ints
    above: Floats
    """(2 + groups, bins) their share of the steps, their sum of targets, then their steps in each group, centred."""


def distil(problem: Problem, grid: Grid, bins: Ints, target: Floats, most: int) -> tuple[Tree, list[float]]:
    """Grow greedily, with all leaves' values refitted for each split tried. Returns the tree and each size's error."""
    weights = problem.weights / problem.weights.sum()
    rested = np.bincount(problem.segment, problem.ended) > 0
    group = np.maximum(np.cumsum(~rested) - 1, 0)[problem.segment]
    groups = min(int(group.max()) + 1, MOST_GROUPS)
    group = group * groups // (group.max() + 1)
    offset = weights @ target
    target = target - offset
    returns = np.bincount(group, weights * target, groups)
    step_variance, return_variance = weights @ target**2, np.sum((returns - returns.mean()) ** 2)
    emphasis = np.sqrt(RETURNS * step_variance / max(return_variance, step_variance / groups / 1000))
    returns = emphasis * (returns - returns.mean())
    total = step_variance + returns @ returns

    def cell(rows: Ints) -> Cell:
        inside = bins[:, rows]
        counts = grid.histogram(inside, weights[rows], group[rows], groups)
        sums = grid.histogram(inside, (weights * target)[rows], np.zeros(len(rows), np.int64), 1)
        shares = counts.sum(axis=0)
        return Cell(rows, grid.above(np.vstack([shares, sums, emphasis * (counts - shares / groups)])))

    splits: list[Split] = []
    cells = {0: cell(np.arange(len(target)))}

    def divide(split: Split) -> None:
        parent = cells.pop(split.node)
        passed = split.passes(problem.columns[split.feature][parent.rows])
        sides = [parent.rows[~passed], parent.rows[passed]]
        small = int(len(sides[1]) < len(sides[0]))
        nodes = children(len(splits))
        cells[nodes[small]] = cell(sides[small])
        cells[nodes[1 - small]] = Cell(sides[1 - small], parent.above - cells[nodes[small]].above)
        splits.append(split)

    if problem.ended.any() and not problem.ended.all():
        divide(ENDED)
    curve = [1.0] * len(splits)
    while True:
        whole = np.array([each.above[:, 0] for each in cells.values()])
        shares, sums, counts = whole[:, 0], whole[:, 1], whole[:, 2:]
        inverse = np.linalg.inv(np.diag(shares) + counts @ counts.T)
        pull = sums + counts @ returns
        values = inverse @ pull
        curve.append(float(1 - values @ pull / total))
        if len(cells) >= most:
            break
        residual = returns - values @ counts
        best = (ENOUGH * total, 0, 0)
        for index, (node, each) in enumerate(cells.items()):
            share, above = each.above[0], each.above[2:]
            overlap = counts @ above
            overlap[index] += share
            novelty = share + np.einsum("ij,ij->j", above, above) - np.einsum("ij,ij->j", overlap, inverse @ overlap)
            slope = each.above[1] - share * values[index] + residual @ above
            divides = np.minimum(share, shares[index] - share) > weights.min() / 2
            gains = np.where(divides, slope**2 / np.maximum(novelty, 1e-15), 0)
            best = max(best, (gains.max(), node, int(gains.argmax())), key=lambda offer: offer[0])
        if not best[2]:
            break
        axis, threshold = grid.floor(best[2])
        divide(grid.axes[axis].split(best[1], threshold))
    return Tree(tuple(splits), {n: Leaf(float(v + offset)) for n, v in zip(cells, values, strict=True)}), curve
