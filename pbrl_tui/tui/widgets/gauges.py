"""What a clip shows in text: its timeline, gauges under the picture, and feature plots in place of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip
from pbrl_tui.tui.terminal.video import Caption
from pbrl_tui.tui.theme import FAINT, MUTED, TEXT, WARN

GAUGE = 19
"""The fewest columns that a gauge takes."""
_BARS = np.array(list(" ▁▂▃▄▅▆▇█"))


@dataclass(frozen=True)
class Track:
    """A clip's numbers. Its moments count from 0, before its first step, to `steps`, after its last real one."""

    episode: int
    start: int
    values: Floats
    """(steps + 1, features)"""
    ended: bool
    """Whether the episode terminates within the clip, or before it."""

    @classmethod
    def of(cls, clip: Clip, episode: Episode, features: Features) -> "Track":
        start = min(clip.start, len(episode))
        stop = len(episode) if clip.length is None else min(clip.start + clip.length, len(episode))
        rows = np.vstack([episode.rows[start:stop], features.absorbing(episode.rows[max(stop - 1, 0)])])
        return cls(clip.episode, start, rows[:, : len(features.names)], episode.terminated and stop == len(episode))

    @property
    def steps(self) -> int:
        return len(self.values) - 1


class Gauges:
    """Draws the tracks that play together, each feature on one scale for all of them."""

    def __init__(self, tracks: Sequence[Track], names: Sequence[str]) -> None:
        self.steps = max(track.steps for track in tracks)
        self._names = names
        values = np.vstack([track.values for track in tracks])
        low, high = values.min(axis=0), values.max(axis=0)
        signed, reach = (low < 0) & (high > 0), np.maximum(-low, high)
        self._low, high = np.where(signed, -reach, low), np.where(signed, reach, high)
        self._span = np.where(high > self._low, high - self._low, 1)
        self._signed = signed.tolist()

    def timeline(self, track: Track, moment: int, columns: int, colour: str, *, exact: bool) -> Caption:
        """A bar as long as the clip lasts. While it plays the count moves in tens, which is calmer and cheaper."""
        total = str(self.steps)
        if moment >= track.steps and track.ended:
            note, ink = f"ended at {track.steps}", WARN
        else:
            shown = moment if exact or moment >= track.steps or self.steps < 50 else moment - moment % 10
            note, ink = f"{min(shown, track.steps)}/{total}", MUTED
        width = max(columns - len(total) - 12, 1)
        played, lasts = (round(width * each / max(self.steps, 1)) for each in (min(moment, track.steps), track.steps))
        bar = [(" " + "━" * played, colour), ("─" * (lasts - played) + "·" * (width - lasts), FAINT)]
        return [*bar, (note.rjust(columns - width - 2), ink)]

    def gauges(self, track: Track, moment: int, rows: int, columns: int, colour: str, *, exact: bool) -> list[Caption]:
        """A needle for each feature that there is room for; when `exact`, its value."""
        across = max(1, min(columns // GAUGE, math.ceil(len(self._names) / max(rows, 1))))
        names, each = self._names[: rows * across], columns // across
        label = min(max(map(len, names), default=0), each - 9)
        width = each - label - 3
        values = track.values[min(moment, track.steps)]
        needles = ((values - self._low) / self._span * (width - 1)).round().astype(int).tolist()
        lines: list[list[tuple[str, str]]] = [[] for _ in range(rows)]
        for i, name in enumerate(names):
            line = lines[i // across]
            line.append((f" {name[:label]:>{label}} ", MUTED))
            if exact:
                line.append((f"{values[i]:< {width + 1}.3g}"[: width + 1], TEXT))
            else:
                scale = ("┴" if self._signed[i] else "─").center(width, "─")
                line += [(scale[: needles[i]], FAINT), ("●", colour), (scale[needles[i] + 1 :] + " ", FAINT)]
        return list(lines)

    def pages(self, rows: int) -> int:
        return math.ceil(len(self._names) / max(rows // 2, 1))

    def plots(self, track: Track, moment: int, rows: int, columns: int, colour: str, page: int) -> list[Caption]:
        """Each feature of this page against time, lit as far as the clip has played."""
        each = math.ceil(len(self._names) / self.pages(rows))
        height, width = max(rows // each - 1, 1), max(columns - 2, 1)
        moments = np.linspace(0, self.steps, width).round().astype(int)
        moments = moments[moments <= track.steps]
        lit = int(np.searchsorted(moments, moment, side="right"))
        lines: list[Caption] = []
        for i in range(len(self._names))[page * each : (page + 1) * each]:
            value = f"{track.values[min(moment, track.steps), i]:.3g}"
            lines.append(
                [(f" {self._names[i]:<{max(width - 10, 1)}.{max(width - 10, 1)}}", MUTED), (f"{value:>10}", TEXT)]
            )
            eighths = 1 + (track.values[moments, i] - self._low[i]) / self._span[i] * (8 * height - 1)
            for level in reversed(range(height)):
                bars = "".join(_BARS[np.clip(eighths.round().astype(int) - 8 * level, 0, 8)].tolist())
                lines.append([(" " + bars[:lit], colour), (bars[lit:], FAINT)])
        return lines + [()] * (rows - len(lines))


def gauge_rows(features: int, rows: int, columns: int) -> int:
    """How many of a pane's rows to give to gauges."""
    return min(math.ceil(features / max(columns // GAUGE, 1)), rows // 8 if rows > 12 else 0)
