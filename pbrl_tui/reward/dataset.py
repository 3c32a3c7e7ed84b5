"""Steps and labels, arranged so that sums over clips cost the same however much the clips overlap."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward.tree import Split

MAX_ACTIONS = 32


class Axis(NamedTuple):
    """Something to split on: a feature, its magnitude if `absolute`, or whether it equals `level`."""

    feature: str
    level: float | None = None
    absolute: bool = False

    @property
    def name(self) -> str:
        return f"abs({self.feature})" if self.absolute else self.feature

    def read(self, columns: Mapping[str, Floats]) -> Floats:
        column = np.abs(columns[self.feature]) if self.absolute else columns[self.feature]
        return column if self.level is None else np.equal(column, self.level).astype(np.float64)

    def straddles(self, columns: Mapping[str, Floats]) -> bool:
        """Whether it is often on each side of zero, so that its magnitude is something else to go by."""
        values = self.read(columns)
        return bool(min(np.mean(values < 0), np.mean(values > 0)) > 0.1)

    def split(self, node: int, threshold: float) -> Split:
        if self.level is None:
            return Split(node, self.name, float(threshold))
        return Split(node, self.feature, self.level, equal=True)


def axes_of(columns: Mapping[str, Floats], features: Sequence[str], actions: Collection[str] = ()) -> list[Axis]:
    """An axis for each feature that varies. A discrete action has no order, so it gets one for each of its values."""
    axes = []
    for name in features:
        column = columns[name]
        if not len(column) or column.min() == column.max():
            continue
        discrete = (name in actions or name.split("_")[0] == "action") and np.array_equal(column, column.round())
        if discrete and len(levels := np.unique(column).tolist()) <= MAX_ACTIONS:
            axes += [Axis(name, level) for level in (levels[1:] if len(levels) == 2 else levels)]
        else:
            axes.append(Axis(name))
    return axes


@dataclass(frozen=True)
class Segments:
    """The rows of `Steps`, cut wherever a clip begins or ends. A clip's absorbing row is a segment of its own."""

    cuts: Ints
    """(segments + 1,) the first row of each, then the number of rows."""
    first: Ints
    stop: Ints
    """(clips,) a clip holds the segments from `first` up to `stop`, and this share of segment `stop`:"""
    absorbing: Floats

    @classmethod
    def cut(cls, steps: Steps, clips: Sequence[Clip]) -> Self:
        first, stop, absorbing = steps.spans(clips)
        cuts = np.unique(np.r_[0, first, stop, stop + (absorbing > 0), len(steps)])
        share = absorbing / np.maximum(steps.absorbing_steps[[clip.episode for clip in clips]], 1)
        return cls(cuts, np.searchsorted(cuts, first), np.searchsorted(cuts, stop), share)

    def __len__(self) -> int:
        return len(self.cuts) - 1

    def totals(self, values: Floats) -> Floats:
        """Sum (segments, ...) `values` over each clip."""
        running = np.zeros((len(self) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, out=running[1:])
        totals, ending = running[self.stop] - running[self.first], np.flatnonzero(self.absorbing)
        totals[ending] += (values[self.stop[ending]].T * self.absorbing[ending]).T
        return totals

    def cover(self, values: Floats) -> Floats:
        """For each segment, sum (clips,) `values` over the clips that hold it: the transpose of `totals`."""
        size = len(self) + 1
        changes = np.bincount(self.first, values, size) - np.bincount(self.stop, values, size)
        return (np.cumsum(changes) + np.bincount(self.stop, values * self.absorbing, size))[:-1].astype(np.float64)


@dataclass(frozen=True)
class PreferenceDataset:
    """The rows whose reward is to be learnt, and the labels that bear on them."""

    steps: Steps
    labels: Sequence[Label]
    """As they were given."""
    axes: list[Axis]
    columns: dict[str, Floats]
    """(rows,) the feature of each axis, and `ended`."""
    weights: Floats
    """(rows,) how many steps each row stands for."""
    episode: Ints
    segment: Ints
    """(rows,)"""
    segments: Segments
    left: Ints
    right: Ints
    """(labels,) the clips compared."""
    preference: Floats
    known: Floats
    """(clips,) what pinned rules add to each clip's utility, in the learner's own units."""

    @classmethod
    def of(cls, steps: Steps, axes: list[Axis], labels: Sequence[Label], also: Sequence[Clip] = ()) -> Self:
        """Clips are numbered as they first appear, those in `also` before those in `labels`."""
        clips = list(dict.fromkeys([*also, *(clip for label in labels for clip in label[:2])]))
        number = {clip: index for index, clip in enumerate(clips)}
        segments = Segments.cut(steps, clips)
        return cls(
            steps,
            labels,
            axes,
            {name: steps.columns[name] for name in ("ended", *(axis.feature for axis in axes))},
            steps.weights,
            np.repeat(np.arange(steps.episodes), np.diff(steps.offsets)),
            np.repeat(np.arange(len(segments)), np.diff(segments.cuts)),
            segments,
            np.array([number[label.left] for label in labels], dtype=np.int64),
            np.array([number[label.right] for label in labels], dtype=np.int64),
            np.array([label.preference for label in labels], dtype=np.float64),
            np.zeros(len(clips)),
        )

    @cached_property
    def ended(self) -> Mask:
        return self.columns["ended"] > 0

    @cached_property
    def shown(self) -> Mask:
        """Which rows are in a clip."""
        return self.segments.cover(np.ones(len(self.known)))[self.segment] > 1e-9

    def only(self, rows: Mask | Ints) -> Self:
        columns = {name: column[rows] for name, column in self.columns.items()}
        return replace(
            self, columns=columns, weights=self.weights[rows], episode=self.episode[rows], segment=self.segment[rows]
        )

    def totals(self, values: Floats | float = 1.0, rows: Mask | Ints | slice = slice(None)) -> Floats:
        """(clips,) the sum of `values`, one for each of `rows`, over each clip's steps. By default, its length."""
        sums = np.bincount(self.segment[rows], self.weights[rows] * values, len(self.segments))
        return self.segments.totals(sums.astype(np.float64))

    def differences(self, values: Floats) -> Floats:
        """(labels, ...) left less right of (clips, ...) `values`."""
        return values[self.left] - values[self.right]
