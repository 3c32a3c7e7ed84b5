"""The functions of a step that `smooth` adds up to a reward. They come in groups, each as relevant as labels show."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from pbrl_tui.reward.grid import Grid
from pbrl_tui.reward.problem import Problem
from pbrl_tui.reward.steps import Floats, Ints
from pbrl_tui.reward.tree import Tree, children, flat

LINE, FOLD, CURVE, ROUGH = 1.0, 0.5, 0.3, 0.05
ALIVE, ENDING, BOX = 1.0, 0.1, 0.1
MODES = 12
TAME = 0.0


def shapes(centres: Floats, shares: Floats) -> list[tuple[float, Floats]]:
    """Groups of functions of one axis, as (prior variance, (bins, functions)), from its bins' centres and shares."""

    def standard(functions: Floats) -> Floats:
        functions = functions - shares @ functions
        return np.asarray(functions / np.sqrt(max(shares @ (functions**2).sum(axis=1), 1e-12)))

    groups = [(LINE, standard(centres[:, None]))]
    if len(centres) > 2:
        if centres[0] < 0 < centres[-1]:
            groups.append((FOLD, standard(np.abs(centres)[:, None])))
        # The modes of a random walk across the bins.
        order = np.arange(1, min(MODES + 1, len(centres)))
        modes = np.cos(np.pi * np.outer((np.arange(len(centres)) + 0.5) / len(centres), order)) / order
        groups.append((CURVE, standard(modes[:, :3])))
        if len(order) > 3:
            groups.append((ROUGH, standard(modes[:, 3:])))
    return groups


@dataclass(frozen=True)
class Basis:
    """Functions of one axis while an episode goes on, the same once it has ended, and the nodes of a tree."""

    grid: Grid
    live: Floats
    resting: Floats
    """(bins, functions) a row's value is the sum over its bins."""
    prior: Floats
    group: Ints
    """(functions,) for the live functions, the resting ones, going on itself, then the tree's."""
    tree: Tree

    @classmethod
    def over(cls, problem: Problem, grid: Grid, bins: Ints) -> Self:
        values = np.array([axis.read(problem.columns) for axis in grid.axes]).reshape(bins.shape)
        blocks, groups = [], []
        for rows, weight in ((~problem.ended, 1.0), (problem.ended, ENDING)):
            functions = [np.zeros((len(grid), 0))]
            for index, (first, stop) in enumerate(pairwise(grid.starts)):
                along, edges = bins[index, rows] - first, grid.edges[index]
                counts = np.bincount(along, minlength=stop - first)
                if np.count_nonzero(counts) < 2:
                    continue
                centres = np.bincount(along, values[index, rows], stop - first) / np.maximum(counts, 1)
                centres = np.where(counts > 0, centres, np.r_[edges[0], edges])
                for variance, shape in shapes(centres / np.abs(centres).max(), counts / counts.sum()):
                    functions.append(np.pad(shape, ((first, len(grid) - stop), (0, 0))))
                    groups.append((variance * weight, shape.shape[1]))
            blocks.append(np.hstack(functions))
        prior, sizes = zip(*groups, (ALIVE, 1), strict=True)
        return cls(grid, blocks[0], blocks[1], np.repeat(prior, sizes), np.repeat(range(len(sizes)), sizes), flat())

    def with_nodes(self, tree: Tree, problem: Problem) -> "Basis":
        """These functions, and whether a step is in each node of `tree` below the root."""
        fixed = self.live.shape[1] + self.resting.shape[1] + 1
        nodes = 2 * len(tree.splits)
        prior = np.r_[self.prior[:fixed], np.full(nodes, BOX)]
        group = np.r_[self.group[:fixed], self.group[fixed - 1] + 1 + np.arange(nodes)]
        return Basis(self.grid, self.live, self.resting, prior, group, tree)

    def sums(self, problem: Problem, bins: Ints, group: Ints, groups: int) -> Floats:
        """(groups, functions) each function's sum over the steps of each group of rows."""
        ended, weights = problem.ended, problem.weights
        live = np.where(ended, 0.0, weights)
        parts = [self.grid.histogram(bins, live, group, groups) @ self.live, np.zeros((groups, 0))]
        if self.resting.size:
            parts[1] = self.grid.histogram(bins[:, ended], weights[ended], group[ended], groups) @ self.resting
        return np.column_stack([*parts, np.bincount(group, live, groups), self.node_sums(problem, group, groups)])

    def node_sums(self, problem: Problem, group: Ints, groups: int) -> Floats:
        sums = np.zeros((2 * len(self.tree.splits) + 1, groups))
        for node, rows in self.tree.rows(problem.columns).items():
            sums[node] = np.bincount(group[rows], problem.weights[rows], groups)
        for index, split in reversed(list(enumerate(self.tree.splits))):
            sums[split.node] = sums[list(children(index))].sum(axis=0)
        return sums[1:].T

    def rewards(self, problem: Problem, bins: Ints, weights: Floats) -> Floats:
        """(rows,) the weighted sum of the functions."""
        live, resting, (alive,), nodes = np.split(weights, np.cumsum([self.live.shape[1], self.resting.shape[1], 1]))
        ended = problem.ended
        rewards = (self.live @ live)[bins].sum(axis=0) + alive
        rewards[ended] = (self.resting @ resting)[bins[:, ended]].sum(axis=0)
        inherited = np.r_[0.0, nodes]
        for index, split in enumerate(self.tree.splits):
            inherited[list(children(index))] += inherited[split.node]
        for node, rows in self.tree.rows(problem.columns).items():
            rewards[rows] += inherited[node]
        return np.asarray(rewards)
