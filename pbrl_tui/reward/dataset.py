"""Steps and labels, arranged so that sums over clips cost the same however much the clips overlap."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward.axes import Axis, Columns

_GOLDEN = (5**0.5 - 1) / 2  # its multiples are in step with no cycle


class _Rows(Columns):
    """Some rows of some columns, each copied only when it is first read."""

    def __init__(self, columns: Columns, rows: Ints) -> None:
        self._columns, self._read = columns, cache(lambda name: columns[name][rows])

    def __getitem__(self, name: str) -> Floats:
        return self._read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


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
    actions: Collection[str]
    """The features that are actions."""
    rows: Ints
    """(rows,) where each is in `steps`."""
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
    def of(
        cls,
        steps: Steps,
        axes: list[Axis],
        labels: Sequence[Label],
        also: Sequence[Clip] = (),
        actions: Collection[str] = (),
    ) -> Self:
        """Clips are numbered as they first appear, those in `also` before those in `labels`."""
        clips = list(dict.fromkeys([*also, *(clip for label in labels for clip in label[:2])]))
        number = {clip: index for index, clip in enumerate(clips)}
        segments = Segments.cut(steps, clips)
        return cls(
            steps,
            labels,
            axes,
            actions,
            np.arange(len(steps)),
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
    def columns(self) -> Columns:
        """(rows,) each column of `steps`, by name."""
        return self.steps.columns if len(self.rows) == len(self.steps) else _Rows(self.steps.columns, self.rows)

    @cached_property
    def ended(self) -> Mask:
        return self.columns["ended"] > 0

    @cached_property
    def shown(self) -> Mask:
        """Which rows are in a clip."""
        return self.segments.cover(np.ones(len(self.known)))[self.segment] > 1e-9

    def only(self, rows: Mask) -> Self:
        weights, episode, segment = self.weights[rows], self.episode[rows], self.segment[rows]
        return replace(self, rows=self.rows[rows], weights=weights, episode=episode, segment=segment)

    def thinned(self, most: int) -> Self:
        """Every absorbing row, and an even sample of about `most` others, each standing for those left out."""
        share = min(most / max(int(np.sum(~self.ended)), 1), 1)
        sampled = np.arange(len(self.rows)) * _GOLDEN % 1 < share
        return replace(self, weights=self.weights / np.where(self.ended, 1, share)).only(sampled | self.ended)

    def totals(self, values: Floats | float = 1.0, rows: Mask | Ints | slice = slice(None)) -> Floats:
        """(clips,) the sum of `values`, one for each of `rows`, over each clip's steps. By default, its length."""
        sums = np.bincount(self.segment[rows], self.weights[rows] * values, len(self.segments))
        return self.segments.totals(sums.astype(np.float64))

    def differences(self, values: Floats) -> Floats:
        """(labels, ...) left less right of (clips, ...) `values`."""
        return values[self.left] - values[self.right]
