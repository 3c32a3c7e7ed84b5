"""The reward over two features: the rectangle map."""

from typing import NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.reward.editing.constraints import mentioned

BACKGROUND = 32
"""Recorded steps over which the features that a map does not show are averaged."""
OUTLIERS = 0.2
"""Per cent of the steps that may lie off each side."""


class RewardMap(NamedTuple):
    x: str
    y: str
    ended: bool
    """Whether this is the reward of absorbing states."""
    extent: tuple[float, float, float, float]
    """Left, right, bottom, top."""
    values: Floats
    """(height, width), the top row first. All NaN if the rules give no finite reward somewhere on the map."""
    rules: Ints
    """(height, width) the rule, from 0, that fires most often there."""

    @property
    def title(self) -> str:
        return f"{self.y} against {self.x}" + ", once ended" * self.ended

    def places(self) -> dict[int, tuple[int, int]]:
        """For each rule on the map, the row and column of a cell near the middle of its area.

        They keep apart, so that two numbers written there never read as one. A rule with no room gets none.
        """
        found: dict[int, tuple[int, int]] = {}
        apart = np.maximum(np.array(self.rules.shape) // 25, (2, 3))
        for rule in np.unique(self.rules[self.rules >= 0]).tolist():
            cells = np.argwhere(self.rules == rule)
            middle = cells.mean(axis=0)
            for taken in found.values():
                cells = cells[(np.abs(cells - taken) >= apart).any(axis=1)]
            if len(cells):
                found[rule] = tuple(cells[np.square(cells - middle).sum(axis=1).argmin()].tolist())
        return found


def reward_map(scores: RuleScores, x: str, y: str, width: int, height: int, ended: bool | None = None) -> RewardMap:
    """Each cell's reward, averaged over the other features' recorded values: partial dependence (Friedman 2001).

    By default it shows the steps before an episode ends, unless only rules about `ended` name these features.
    """
    rules = scores.rules.rules
    if ended is None:
        moving, absorbing = ({x, y} & set(mentioned(r for r in rules if r.absorbing == side)) for side in (False, True))
        ended = bool(absorbing and not moving)
    ended = ended and bool(scores.evidence.steps.absorbing_steps.any())
    (left, right), (bottom, top) = _range(scores.columns[x]), _range(scores.columns[y])
    across = left + (np.arange(width) + 0.5) * (right - left) / width
    down = top - (np.arange(height) + 0.5) * (top - bottom) / height
    across, down = (at.round() if _is_whole(scores.columns[name]) else at for name, at in ((x, across), (y, down)))
    alike = np.flatnonzero(scores.columns["ended"] == ended)
    changing = any(name.startswith("next.") for name in scores.rules.needs)
    samples = BACKGROUND if changing or not set(mentioned(rules)) <= {x, y} else 1
    background = alike[np.random.default_rng(0).integers(len(alike), size=samples)]
    cells = width * height
    grid = {y: np.tile(np.repeat(down, width), samples), x: np.tile(across, height * samples)}
    outcome = scores.counterfactual(np.repeat(background, cells), grid)
    values, usual = np.full(cells, np.nan), np.full(cells, -1)
    if outcome:
        index, reward = (each.reshape(samples, cells) for each in outcome)
        kinds = len(rules) + 1
        votes = np.bincount((np.arange(cells) * kinds + index + 1).ravel(), minlength=cells * kinds)
        values, usual = reward.mean(axis=0), votes.reshape(cells, kinds).argmax(axis=1) - 1
    extent = (left, right, bottom, top)
    return RewardMap(x, y, ended, extent, values.reshape(height, width), usual.reshape(height, width))


def path(scores: RuleScores, episode: int, x: str, y: str) -> tuple[Floats, Floats]:
    """An episode's way across a map. A NaN breaks it where it jumps, as an angle does when it wraps."""
    rows = scores.evidence.rows(episode)
    xs, ys = scores.columns[x][rows], scores.columns[y][rows]
    jumps = [(np.abs(np.diff(each)) > 0.9 * np.ptp(each)) & (not _is_whole(each)) for each in (xs, ys)]
    breaks = np.flatnonzero(jumps[0] | jumps[1]) + 1
    return np.insert(xs, breaks, np.nan), np.insert(ys, breaks, np.nan)


def _sample(column: Floats) -> Floats:
    some = column[:: max(len(column) // 5000, 1) | 1]
    return some[np.isfinite(some)]


def _is_whole(column: Floats) -> bool:
    """Whether it is a feature that counts or chooses."""
    some = _sample(column)
    return bool(np.array_equal(some, some.round()))


def _range(column: Floats) -> tuple[float, float]:
    some = _sample(column)
    low, high = np.percentile(some, [OUTLIERS, 100 - OUTLIERS]).tolist() if len(some) else (0.0, 0.0)
    return (round(low) - 0.5, round(high) + 0.5) if _is_whole(column) or low == high else (low, high)
