"""The functions of a step that `smooth` adds up to a reward."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.rule_list import Box
from pbrl_tui.reward.smooth.grid import Binned, Grid

SQUARE, ABSOLUTE, LOW_MODES, HIGH_MODES = 0.015, 0.03, 0.15, 0.02
"""The variance that we expect of each group, beside that of a straight line."""
MODES = 12
MAX_DEVIATION = 4.0
"""No step is expected to stray more standard deviations than this, however rare its features."""


class Group(NamedTuple):
    """Functions of one axis that matter, or do not, together."""

    axis: Axis
    ended: bool
    """Whether they apply to absorbing steps, or to the others."""
    expected: float
    table: Floats
    """(bins of the axis, functions) centred, with variances over the steps that add up to 1."""


def groups_of(rows: Binned, axis: Axis, ended: bool) -> list[Group]:
    """x, x², |x|, and the low and high modes cos(πku) / k of a random walk over the bins u (Karhunen-Loève)."""
    chosen, edges = rows.dataset.ended == ended, rows.grid.edges[axis]
    bins, size = rows.bins[axis][chosen], len(edges) + 1
    counts = np.bincount(bins, minlength=size)
    if np.count_nonzero(counts) < 2:
        return []
    means = np.bincount(bins, axis.read(rows.dataset.columns)[chosen] / counts[bins], size)
    centres = np.where(counts > 0, means, np.r_[edges[0], edges])[:, None]
    centres /= np.abs(centres).max()
    order = np.arange(1, min(MODES + 1, size))
    walk = np.cos(np.pi * np.outer((np.arange(size) + 0.5) / size, order)) / order  # the modes of a random walk

    tables = [(1.0, centres)]
    if size > 2 and not axis.change:
        tables += [(LOW_MODES, walk[:, :3]), (HIGH_MODES, walk[:, 3:])]
        tables += [(SQUARE, centres**2), (ABSOLUTE, np.abs(centres))] * bool(centres[0] < 0 < centres[-1])
    shares, groups = counts / counts.sum(), []
    for expected, table in tables:
        table = table - shares @ table
        squares = (table**2).sum(axis=1)
        if variance := max(shares @ squares, squares[counts > 0].max() / MAX_DEVIATION**2):
            groups.append(Group(axis, ended, expected, table / np.sqrt(variance)))
    return groups


@dataclass(frozen=True)
class Basis:
    """The functions of each group in turn, then one for each box, which is 1 inside it and 0 outside."""

    grid: Grid
    groups: list[Group]
    boxes: tuple[Box, ...] = ()

    @classmethod
    def over(cls, rows: Binned) -> Self:
        places = [(axis, ended) for ended in (False, True) for axis in rows.grid.edges]
        return cls(rows.grid, [each for place in places for each in groups_of(rows, *place)])

    @property
    def sizes(self) -> list[int]:
        """How many functions each group has, then each box."""
        return [each.table.shape[1] for each in self.groups] + [1] * len(self.boxes)

    def sums(self, rows: Binned, group: Ints, groups: int) -> Floats:
        """(groups, functions) each function's sum over the steps of each group of rows."""
        dataset = rows.dataset
        counts = {
            ended: rows.histogram(dataset.ended == ended, dataset.weights, group, groups)
            for ended in {each.ended for each in self.groups}
        }
        sums = [counts[each.ended][:, self.grid.spans[each.axis]] @ each.table for each in self.groups]
        boxes = [np.bincount(group, dataset.weights * box.holds(dataset.columns), groups) for box in self.boxes]
        return np.column_stack(sums + boxes)

    def profiles(self, weights: Floats) -> Floats:
        """(2, bins) what the groups add to a step in each bin: first if it is not absorbing, then if it is."""
        profiles = np.zeros((2, len(self.grid), *weights.shape[1:]))
        for each, part in zip(self.groups, np.split(weights, np.cumsum(self.sizes)), strict=False):
            profiles[int(each.ended), self.grid.spans[each.axis]] += each.table @ part
        return profiles

    def rewards(self, rows: Binned, weights: Floats) -> Floats:
        """(rows, ...) the sum of the functions, with (functions, ...) `weights`."""
        live, absorbing = self.profiles(weights)
        rewards, ended = rows.look_up(live), rows.dataset.ended
        rewards[ended] = rows.only(ended).look_up(absorbing)
        for box, weight in zip(self.boxes, weights[len(weights) - len(self.boxes) :], strict=True):
            rewards += np.multiply.outer(box.holds(rows.dataset.columns), weight)
        return rewards
