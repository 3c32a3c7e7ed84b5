"""Line charts, drawn by plotext."""

import math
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
    dots: bool = False
    """Whether the points stand alone, as in a scatter plot."""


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

        labelled = [
            Text(f"{'•' if line.dots else '━'} {line.label}", line.colour) for line in self._lines if line.label
        ]
        legend = [Text("   ").join(labelled)] if labelled else []
        plotext.clear_figure()
        plotext.limit_size(False, False)
        plotext.plot_size(width, height - len(legend))
        plotext.theme("clear")
        plotext.frame(False)
        lines = [_thinned(line, 2 * width) for line in self._lines]
        for line in lines:
            draw = plotext.scatter if line.dots else plotext.plot
            draw(line.xs, line.ys, marker="braille", color=tuple(Color.parse(line.colour).get_truecolor()))
        plotext.xticks(*_ticks([x for line in lines for x in line.xs], 2 + width // 20))
        plotext.yticks(*_ticks([y for line in lines for y in line.ys], 2 + height // 4, pad=" "))
        picture = Text.from_ansi(plotext.build().rstrip("\n"), style=MUTED)
        return Text("\n", no_wrap=True, overflow="crop").join([*legend, picture])


def _thinned(line: Line, most: int) -> Line:
    """The line as at most `most` points, each the mean of its neighbours."""
    if line.dots or len(line.xs) <= most:
        return line
    xs, ys = ([float(part.mean()) for part in np.array_split(np.array(axis), most)] for axis in line[:2])
    return line._replace(xs=xs, ys=ys)


def _ticks(values: list[float], count: int, pad: str = "") -> tuple[list[float], list[str]]:
    """Round numbers within the values: at most `count` of them, unless that would leave only one."""
    low, high = min(values), max(values)
    places = [low]
    if high > low:
        unit = 10.0 ** math.floor(math.log10(high - low) - 1)
        for step in (unit * each for each in (50, 20, 10, 5, 2, 1)):
            finer = [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
            if len(finer) > count and len(places) > 1:
                break
            places = finer
    return places, [f"{place:,.{12 if high > low else 4}g}{pad}" for place in places]
