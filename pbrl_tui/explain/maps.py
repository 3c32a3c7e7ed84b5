"""The reward over two features: the rectangle map."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pbrl_tui.explain.evidence import Reading
from pbrl_tui.explain.support import mentioned
from pbrl_tui.reward.steps import Floats, Ints

BACKGROUND = 32
"""Recorded steps over which the features that a map does not show are averaged."""
OUTLIERS = 0.2
"""Per cent of the steps that may lie off each side."""


class RewardMap(NamedTuple):
    x: str
    y: str
    extent: tuple[float, float, float, float]
    """Left, right, bottom, top."""
    values: Floats
    """(height, width), the top row first. All NaN if the rules give no finite reward somewhere on the map."""
    rules: Ints
    """(height, width) the rule, from 0, that fires most often there."""

    def places(self) -> dict[int, tuple[int, int]]:
        """For each rule on the map, the row and column of a cell near the middle of its area."""
        found = {}
        for rule in np.unique(self.rules[self.rules >= 0]).tolist():
            cells = np.argwhere(self.rules == rule)
            row, column = cells[np.square(cells - cells.mean(axis=0)).sum(axis=1).argmin()].tolist()
            found[rule] = row, column
        return found


def features_of(reading: Reading, first: Sequence[str] = ()) -> list[str]:
    """What a map can show: `first`, the other features that the rules name, then the rest."""
    names = [*first, *mentioned(reading.rules), *reading.rules.derived, *reading.evidence.steps.features]
    return [name for name in dict.fromkeys(names) if name in reading.columns]


def reward_map(reading: Reading, x: str, y: str, width: int, height: int) -> RewardMap:
    """Each cell's reward, averaged over the other features' recorded values: their partial dependence."""
    (left, right), (bottom, top) = _range(reading.columns[x]), _range(reading.columns[y])
    across = left + (np.arange(width) + 0.5) * (right - left) / width
    down = top - (np.arange(height) + 0.5) * (top - bottom) / height
    grid = {y: np.repeat(_snapped(down, reading.columns[y]), width)}
    grid[x] = np.tile(_snapped(across, reading.columns[x]), height)
    moving = np.flatnonzero(reading.columns["ended"] == 0)
    samples = 1 if set(mentioned(reading.rules)) <= {x, y} and not reading.rules.derived else BACKGROUND
    background = moving[np.random.default_rng(0).integers(len(moving), size=samples)]
    cells = width * height
    supposed = reading.supposing(
        np.repeat(background, cells), {name: np.tile(at, samples) for name, at in grid.items()}
    )
    if supposed is None:
        values, rules = np.full(cells, np.nan), np.full(cells, -1)
    else:
        index, reward = (each.reshape(samples, cells) for each in supposed)
        kinds = len(reading.rules.rules)
        votes = np.bincount((np.arange(cells) * kinds + index).ravel(), minlength=cells * kinds)
        values, rules = reward.mean(axis=0), votes.reshape(cells, kinds).argmax(axis=1)
    return RewardMap(x, y, (left, right, bottom, top), values.reshape(height, width), rules.reshape(height, width))


def path(reading: Reading, episode: int, x: str, y: str) -> tuple[Floats, Floats]:
    """An episode's way across a map. A NaN breaks it where it jumps, as an angle does when it wraps."""
    rows = reading.evidence.rows(episode)
    xs, ys = reading.columns[x][rows], reading.columns[y][rows]
    jumps = [(np.abs(np.diff(each)) > 0.9 * np.ptp(each)) & (not _is_whole(each)) for each in (xs, ys)]
    breaks = np.flatnonzero(jumps[0] | jumps[1]) + 1
    return np.insert(xs, breaks, np.nan), np.insert(ys, breaks, np.nan)


def _sample(column: Floats) -> Floats:
    some = column[:: max(len(column) // 5000, 1) | 1]
    return some[np.isfinite(some)]


def _is_whole(column: Floats) -> bool:
    some = _sample(column)
    return bool(np.array_equal(some, some.round()))


def _range(column: Floats) -> tuple[float, float]:
    some = _sample(column)
    low, high = np.percentile(some, [OUTLIERS, 100 - OUTLIERS]).tolist() if len(some) else (0.0, 0.0)
    return (round(low) - 0.5, round(high) + 0.5) if _is_whole(column) or low == high else (low, high)


def _snapped(centres: Floats, column: Floats) -> Floats:
    """A feature that counts or chooses takes only whole values."""
    return centres.round() if _is_whole(column) else centres
