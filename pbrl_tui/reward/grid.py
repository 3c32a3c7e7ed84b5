"""Each axis cut into bins at short numbers. Bins are numbered through all the axes, one axis after another."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from pbrl_tui.reward.decimals import shortest
from pbrl_tui.reward.problem import Axis, Problem
from pbrl_tui.reward.steps import Floats, Ints

BINS = 48
SAMPLE = 20_000


def edges_of(values: Floats) -> Floats:
    """Thresholds that divide `values`, spaced half by rank and half by distance, so that tails are resolved too."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > BINS:
        rank = (np.cumsum(counts) - counts / 2) / len(values)
        distance = (distinct / 2 - distinct[0] / 2) / (distinct[-1] / 2 - distinct[0] / 2)
        marks = np.searchsorted(rank + distance, np.linspace(0, 2, BINS + 1))
        distinct = distinct[np.unique(np.minimum(marks, len(distinct) - 1))]
    return np.array([shortest(low, high) for low, high in pairwise(distinct.tolist())])


@dataclass(frozen=True)
class Grid:
    axes: list[Axis]
    edges: list[Floats]

    @classmethod
    def over(cls, problem: Problem) -> Self:
        stride = len(problem.weights) // SAMPLE + 1
        columns = (axis.read(problem.columns) for axis in problem.axes)
        return cls(problem.axes, [edges_of(np.r_[each[::stride], each.min(), each.max()]) for each in columns])

    @cached_property
    def starts(self) -> Ints:
        """(axes + 1,) the first bin of each axis, then the number of bins."""
        return np.cumsum([0, *(len(edges) + 1 for edges in self.edges)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def bins(self, columns: Mapping[str, Floats]) -> Ints:
        """(axes, rows) the bin of each row along each axis."""
        bins = np.empty((len(self.axes), len(columns["ended"])), np.int64)
        for index, (axis, edges) in enumerate(zip(self.axes, self.edges, strict=True)):
            bins[index] = np.searchsorted(edges, axis.read(columns), side="right") + self.starts[index]
        return bins

    def histogram(self, bins: Ints, weights: Floats, group: Ints, groups: int) -> Floats:
        """(groups, bins) the sum of `weights` over the rows of each group in each bin."""
        counts = np.empty((len(self), groups))
        for along, (first, stop) in zip(bins, pairwise(self.starts), strict=True):
            cells = np.bincount((along - first) * groups + group, weights, (stop - first) * groups)
            counts[first:stop] = cells.reshape(-1, groups)
        return counts.T

    def above(self, counts: Floats) -> Floats:
        """For each bin, the sum of (..., bins) `counts` over it and the higher bins of its axis."""
        sums = np.empty_like(counts)
        for first, stop in pairwise(self.starts):
            np.cumsum(counts[..., first:stop][..., ::-1], axis=-1, out=sums[..., first:stop][..., ::-1])
        return sums

    def floor(self, bin_: int) -> tuple[int, float]:
        """The axis of a bin that is not its axis's lowest, and the threshold at which the bin begins."""
        axis = int(np.searchsorted(self.starts, bin_, side="right")) - 1
        return axis, float(self.edges[axis][bin_ - self.starts[axis] - 1])
