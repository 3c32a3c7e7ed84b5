"""What a clip shows in text: its timeline, gauges under the picture, and feature plots in place of one."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.explain.words import figure
from pbrl_tui.tui.terminal.video import Caption
from pbrl_tui.tui.theme import ACCENT, FAINT, MUTED, TEXT, WARN
from pbrl_tui.tui.widgets.plots import Plot
from pbrl_tui.tui.widgets.tracks import MIN_RANGE, Track, bookkeeping, ranked, shortened

GAUGE = 19
"""The fewest columns that a gauge takes."""
_PLOT_ROWS = 4
"""The fewest rows that a plot takes, with its name."""


class _Gauge(NamedTuple):
    column: int
    value: float
    low: float
    high: float


class Gauges:
    """Draws the tracks that play together, each feature on one scale for all of them."""

    def __init__(
        self,
        tracks: Sequence[Track],
        rules: Rules | None = None,
        chosen: Sequence[str] = (),
        hidden: Collection[str] = (),
    ) -> None:
        self.steps = max(track.steps for track in tracks)
        self._order = ranked(tracks, rules, chosen, hidden)
        self._gauged = [i for i in self._order if not chosen or tracks[0].names[i] in chosen]
        values = np.vstack([track.values for track in tracks])
        self._low, self._high = values.min(axis=0).tolist(), values.max(axis=0).tolist()
        self._plots: dict[tuple[int, ...], Plot] = {}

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
        values, room = track.values[min(moment, track.steps)], rows * max(columns // GAUGE, 1)
        gauges = [_Gauge(i, values[i], self._low[i], self._high[i]) for i in self._gauged[:room]]
        return _needles(track.names, gauges, rows, columns, colour, exact=exact)

    def pages(self, rows: int) -> int:
        return max(math.ceil(len(self._order) / max(rows // _PLOT_ROWS, 1)), 1)

    def plots(self, track: Track, moment: int, rows: int, columns: int, colour: str, page: int) -> list[Caption]:
        """Each feature of this page against time, lit as far as the clip has played."""
        each = max(math.ceil(len(self._order) / self.pages(rows)), 1)
        height, width = max(rows // each - 1, 1), max(columns - 12, 1)
        lines: list[Caption] = [] if self._order else [[(" No feature varies.", MUTED)]]
        for i in self._order[page * each : (page + 1) * each]:
            if (key := (id(track), i, height, columns)) not in self._plots:
                self._plots[key] = Plot(track.values[:, i], self.steps, self._low[i], self._high[i], height, columns)
            name, value = shortened(track.names, width)[i], figure(track.values[min(moment, track.steps), i])
            lines += [[(f" {name:<{width}}", TEXT), (f"{value:>10}", TEXT)], *self._plots[key].lines(moment, colour)]
        return lines + [()] * (rows - len(lines))


class LiveGauges:
    """Gauges for an agent that is acting now: the `chosen` features, or else the first that vary, once any has."""

    def __init__(self, chosen: Sequence[str] = ()) -> None:
        self._chosen = chosen
        self._ranges: dict[str, tuple[float, float]] = {}

    def lines(self, readings: Sequence[tuple[str, float]], rows: int, columns: int, *, exact: bool) -> list[Caption]:
        gauges = {}
        for column, (name, value) in enumerate(readings):
            low, high = self._ranges.get(name, (value, value))
            self._ranges[name] = min(low, value), max(high, value)
            gauges[name] = _Gauge(column, value, *self._ranges[name])
        hidden = bookkeeping(tuple(gauges))
        visible = [each for name, each in gauges.items() if name not in hidden]
        varied = [each for each in visible if each.high - each.low > MIN_RANGE]
        shown = [gauges[name] for name in self._chosen if name in gauges] or varied or visible
        return _needles(tuple(gauges), shown, rows, columns, ACCENT, exact=exact)


def gauge_rows(features: int, rows: int, columns: int, chosen: Sequence[str] = ()) -> int:
    """How many of a pane's rows to give to gauges. Those that the person has chosen may take more."""
    most = rows // 3 if chosen else max(rows // 8, 2) if rows > 12 else 0
    return min(math.ceil((len(chosen) or features) / max(columns // GAUGE, 1)), most)


def _needles(
    names: tuple[str, ...], gauges: Sequence[_Gauge], rows: int, columns: int, colour: str, *, exact: bool
) -> list[Caption]:
    """A needle for each gauge that there is room for, centred on zero if it has both signs; when `exact`, its value."""
    across = max(1, min(columns // GAUGE, math.ceil(len(gauges) / max(rows, 1))))
    gauges, each = gauges[: rows * across], columns // across
    labels = shortened(names, max(each - 9, 1))
    indent = max((len(labels[gauge.column]) for gauge in gauges), default=0)
    width = each - indent - 3
    lines: list[list[tuple[str, str]]] = [[] for _ in range(rows)]
    for i, (column, value, low, high) in enumerate(gauges):
        line = lines[i // across]
        line.append((f" {labels[column]:>{indent}} ", MUTED))
        if exact:
            texts = (f"{value: .{digits}g}" for digits in range(3 if width < 12 else 5, 0, -1))
            line.append((next((text for text in texts if len(text) <= width + 1), "…").ljust(width + 1), TEXT))
        else:
            scale = ("┴" if low < 0 < high else "─").center(width, "─")
            low, high = (min(low, -high), max(-low, high)) if low < 0 < high else (low, high)
            needle = round((value - low) / (high - low or 1) * (width - 1))
            line += [(scale[:needle], FAINT), ("●", colour), (scale[needle + 1 :] + " ", FAINT)]
    return list(lines)
