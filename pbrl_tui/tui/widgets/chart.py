"""Line charts, drawn by plotext."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from rich.color import Color
from rich.text import Text
from textual.reactive import reactive
from textual.widget import Widget

from pbrl_tui.explain.figures import binned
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
    _lines = reactive[list[Line]](list)

    def __init__(self, empty: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._empty = empty

    def plot(self, *lines: Line) -> None:
        listed = [line._replace(xs=list(line.xs), ys=list(line.ys)) for line in lines]  # arrays cannot be compared
        self._lines = [line for line in listed if np.isfinite(line.ys).any()]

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
        drawn = []
        for line in self._lines:
            points = np.column_stack([line.xs, line.ys])[np.isfinite(line.ys)]
            drawn.append(points if line.dots else binned(points, 2 * width))
            draw = plotext.scatter if line.dots else plotext.plot
            draw(*drawn[-1].T.tolist(), marker="braille", color=tuple(Color.parse(line.colour).get_truecolor()))
        xs, ys = np.vstack(drawn).T.tolist()
        plotext.xticks(*_ticks(xs, 2 + width // 20))
        plotext.yticks(*_ticks(ys, 2 + height // 4, pad=" "))
        picture = Text.from_ansi(plotext.build().rstrip("\n"), style=MUTED)
        return Text("\n", no_wrap=True, overflow="crop").join([*legend, picture])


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
