"""What a learner sees: the recorded steps. The true reward is not here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.data.feedback import Clip


@dataclass(frozen=True)
class Steps:
    """The steps of episodes 0, 1, 2, ... laid end to end, one row each.

    An episode that terminated before the horizon has one more row, with `ended` set, for all its absorbing steps.
    """

    columns: dict[str, Floats]
    """Each feature, `next.NAME` where it is known, and `ended` as 0 or 1."""
    features: tuple[str, ...]
    offsets: Ints
    """(episodes + 1,) the first row of each episode, then the number of rows."""
    absorbing_steps: Ints
    """(episodes,) how many absorbing steps each episode has."""

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @property
    def episodes(self) -> int:
        return len(self.absorbing_steps)

    @property
    def lengths(self) -> Ints:
        """(episodes,) the steps really taken."""
        return np.diff(self.offsets) - (self.absorbing_steps > 0)

    @property
    def weights(self) -> Floats:
        """(rows,) how many steps each row stands for."""
        weights = np.ones(len(self))
        absorbed = self.absorbing_steps > 0
        weights[self.offsets[1:][absorbed] - 1] = self.absorbing_steps[absorbed]
        return weights

    def spans(self, clips: Sequence[Clip]) -> tuple[Ints, Ints, Ints]:
        """For each clip: its first row, the row after its last real step, and its number of absorbing steps.

        A clip that terminates reaches its episode's end, so the second of these is then the absorbing row.
        """
        whole = np.iinfo(np.int32).max
        rows = [(clip.episode, clip.start, whole if clip.length is None else clip.length) for clip in clips]
        episode, start, length = np.array(rows, dtype=np.int64).reshape(-1, 3).T
        taken, first = self.lengths[episode], self.offsets[episode]
        stop = np.minimum(start + length, taken + self.absorbing_steps[episode])
        absorbing = np.maximum(stop - np.maximum(start, taken), 0)
        return first + np.minimum(start, taken), first + np.minimum(stop, taken), absorbing

    def totals(self, values: Floats, clips: Sequence[Clip] | None = None) -> Floats:
        """Sum (rows, ...) `values` over each clip, or over each whole episode, counting every absorbing step."""
        first, stop, absorbing = self.spans([Clip(i) for i in range(self.episodes)] if clips is None else clips)
        sums = [
            values[a:b].sum(axis=0) + (rest * values[b] if rest else 0)
            for a, b, rest in zip(first, stop, absorbing, strict=True)
        ]
        return np.array(sums, dtype=np.float64).reshape(-1, *values.shape[1:])
