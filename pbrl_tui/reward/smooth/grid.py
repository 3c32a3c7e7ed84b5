"""Axes cut into bins at short numbers. Bins are numbered through all the axes, one axis after another."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.decimals import shortest

BINS, SAMPLE = 96, 20_000

_triangle = cache(np.tri)


def edges_of(values: Floats, bins: int) -> Floats:
    """Thresholds that divide `values`, spaced half by rank and half by distance, so that tails are resolved too."""
    sample = np.r_[values[:: len(values) // SAMPLE + 1], values.min(), values.max()]
    distinct, counts = np.unique(sample, return_counts=True)
    if len(distinct) > bins:
        rank = (np.cumsum(counts) - counts / 2) / len(sample)
        distance = (distinct / 2 - distinct[0] / 2) / (distinct[-1] / 2 - distinct[0] / 2)
        marks = np.searchsorted(rank + distance, np.linspace(0, 2, bins + 1))
        distinct = distinct[np.unique(np.minimum(marks, len(distinct) - 1))]
    return np.array([shortest(low, high) for low, high in pairwise(distinct.tolist())])


@dataclass(frozen=True)
class Grid:
    edges: dict[Axis, Floats]

    @classmethod
    def over(cls, dataset: PreferenceDataset, axes: Iterable[Axis]) -> Self:
        return cls({axis: edges_of(axis.read(dataset.columns), BINS // (1 + axis.absolute)) for axis in axes})

    @cached_property
    def spans(self) -> dict[Axis, slice]:
        """The bins of each axis."""
        starts = np.cumsum([0, *(len(edges) + 1 for edges in self.edges.values())]).tolist()
        return {axis: slice(*bounds) for axis, bounds in zip(self.edges, pairwise(starts), strict=True)}

    @cached_property
    def floors(self) -> list[tuple[Axis, float]]:
        """Each bin's axis, and the threshold at which the bin begins."""
        return [(axis, floor) for axis, edges in self.edges.items() for floor in (-np.inf, *edges.tolist())]

    def __len__(self) -> int:
        return len(self.floors)

    def above(self, counts: Floats) -> Floats:
        """For each bin, the sum of (groups, bins) `counts` over it and the higher bins of its axis."""
        sums = np.empty(counts.shape)
        for span in self.spans.values():
            np.matmul(counts[:, span], _triangle(span.stop - span.start), out=sums[:, span])
        return sums


@dataclass(frozen=True)
class Binned:
    """A dataset's rows on a grid."""

    dataset: PreferenceDataset
    grid: Grid
    bins: dict[Axis, NDArray[np.uint8]]
    """(rows,) each row's bin, counted from its axis's lowest."""

    @classmethod
    def of(cls, dataset: PreferenceDataset, grid: Grid) -> Self:
        return cls(dataset, Grid({}), {}).on(grid)

    def on(self, grid: Grid) -> Self:
        """The same rows on another grid, which must have the same edges along any axis that the two share."""
        bins = dict(self.bins)
        for axis in grid.edges.keys() - bins.keys():
            bins[axis] = grid.edges[axis].searchsorted(axis.read(self.dataset.columns), "right").astype(np.uint8)
        return type(self)(self.dataset, grid, {axis: bins[axis] for axis in grid.edges})

    def coarser(self, times: int) -> Self:
        """With this many times fewer bins, along each axis that has plenty."""
        strides = {axis: times if len(edges) > 3 * times else 1 for axis, edges in self.grid.edges.items()}
        grid = Grid({axis: self.grid.edges[axis][stride - 1 :: stride] for axis, stride in strides.items()})
        return type(self)(self.dataset, grid, {axis: self.bins[axis] // stride for axis, stride in strides.items()})

    def only(self, rows: Mask) -> Self:
        if rows.all():
            return self
        return type(self)(self.dataset.only(rows), self.grid, {axis: bins[rows] for axis, bins in self.bins.items()})

    def histogram(self, chosen: Mask, values: Floats, group: Ints, groups: int) -> Floats:
        """(groups, bins) the sum of `values` over the `chosen` rows of each group in each bin."""
        rows = np.flatnonzero(chosen)
        values, group = values[rows], group[rows]
        sums = np.empty((groups, len(self.grid)))
        for axis, span in self.grid.spans.items():
            size = span.stop - span.start
            bins = self.bins[axis].take(rows)
            cells = group * size + bins if groups > 1 else bins
            sums[:, span] = np.bincount(cells, values, groups * size).reshape(-1, size)
        return sums

    def explained(self, axis: Axis, values: Floats) -> float:
        """The sum of squares of (rows,) `values` that lies between the bins of `axis`."""
        bins = self.bins[axis]
        return float(np.sum(np.bincount(bins, values - values.mean()) ** 2 / np.maximum(np.bincount(bins), 1)))

    def look_up(self, table: Floats) -> Floats:
        """(rows, ...) the sum of (bins, ...) `table` over each row's bins."""
        looked_up = (table[span].take(self.bins[axis], axis=0) for axis, span in self.grid.spans.items())
        return sum(looked_up, np.zeros((len(self.dataset.rows), *table.shape[1:])))
