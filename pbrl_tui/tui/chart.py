"""Line charts, drawn by plotext."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.color import Color
from rich.text import Text
from textual.widget import Widget

from pbrl_tui.tui.theme import ACCENT, MUTED


class Line(NamedTuple):
    xs: Sequence[float]
    ys: Sequence[float]
    label: str = ""
    colour: str = ACCENT


class Chart(Widget):
    """Shows `empty` until it has something to plot."""

    DEFAULT_CSS = "Chart { width: 1fr; height: 1fr; }"

    def __init__(self, empty: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._empty = empty
        self._lines: list[Line] = []

    def plot(self, *lines: Line) -> None:
        finite = [(line, np.isfinite(np.asarray(line.ys, float))) for line in lines]
        drawn = [
            line._replace(xs=np.asarray(line.xs)[keep].tolist(), ys=np.asarray(line.ys)[keep].tolist())
            for line, keep in finite
            if keep.any()
        ]
        if drawn != self._lines:
            self._lines = drawn
            self.refresh()

    def render(self) -> Text:
        width, height = self.size
        if not self._lines or width < 16 or height < 3:
            return Text(self._empty, MUTED)
        import plotext

        labelled = [Text(f"━ {line.label}", line.colour) for line in self._lines if line.label]
        legend = [Text("   ").join(labelled)] if labelled else []
        plotext.clear_figure()
        plotext.limit_size(False, False)
        plotext.plot_size(width, height - len(legend))
        plotext.theme("clear")
        plotext.frame(False)
        lines = [_thinned(line, 2 * width) for line in self._lines]
        for line in lines:
            plotext.plot(line.xs, line.ys, marker="braille", color=tuple(Color.parse(line.colour).get_truecolor()))
        plotext.xticks(*_ticks([x for line in lines for x in line.xs], 2 + width // 30))
        plotext.yticks(*_ticks([y for line in lines for y in line.ys], 2 + (height > 6), pad=" "))
        picture = Text.from_ansi(plotext.build().rstrip("\n"), style=MUTED)
        return Text("\n", no_wrap=True, overflow="crop").join([*legend, picture])


def _thinned(line: Line, most: int) -> Line:
    """The line as at most `most` points, each the mean of its neighbours."""
    if len(line.xs) <= most:
        return line
    xs, ys = ([float(part.mean()) for part in np.array_split(np.array(axis), most)] for axis in line[:2])
    return line._replace(xs=xs, ys=ys)


def _ticks(values: list[float], count: int, pad: str = "") -> tuple[list[float], list[str]]:
    places = np.unique(np.linspace(min(values), max(values), count)).tolist()
    return places, [(f"{place:,.0f}" if abs(place) >= 100 else f"{place:.3g}") + pad for place in places]
