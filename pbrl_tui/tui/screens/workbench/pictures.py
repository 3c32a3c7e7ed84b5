"""Draws figures and maps in the terminal."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle, groupby, zip_longest

import numpy as np
from numpy.typing import NDArray
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Static

from pbrl_tui.data.arrays import Floats
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.figures import Bars, Figure, Heat, Plot, binned
from pbrl_tui.explain.maps import RewardMap, path, reward_map
from pbrl_tui.explain.words import figure, percent
from pbrl_tui.tui.screens.workbench.parts import entitle, fitted, ink
from pbrl_tui.tui.theme import ACCENT, FAINT, LEFT, MUTED, RIGHT, WARN
from pbrl_tui.tui.widgets.chart import Chart, Line

REWARDS = np.array(
    ["#d70000", "#af0000", "#870000", "#5f0000", "#303030", "#444444", "#005f5f", "#008787", "#00afaf", "#00d7d7"]
)
AMOUNTS = np.array(["#1c1c1c", "#303030", "#444444", "#005f5f", "#008787", "#00afaf", "#00d7d7", "#87ffff"])
_SIGNED = np.delete(REWARDS, 5)  # an odd number, so that 0 has a colour of its own
_DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # the bit of each dot in a braille cell
_MARGIN = 7
Colours = NDArray[np.str_]


def shades(values: Floats | float, low: float, high: float, ramp: Colours = REWARDS) -> Colours:
    places = (np.asarray(values) - low) / (high - low) if high > low else np.full(np.shape(values), 0.5)
    return np.asarray(ramp[np.clip((places * len(ramp)).astype(int), 0, len(ramp) - 1)])


class Canvas(Widget):
    """Shows whatever `paint(width, height)` gives for its size. Only the rows that change are sent again."""

    def __init__(self) -> None:
        super().__init__()
        self._paint: Callable[[int, int], list[Text]] = lambda *_: []
        self._rows: list[Strip] = []

    def show(self, paint: Callable[[int, int], list[Text]]) -> None:
        self._paint, (width, height) = paint, self.size
        lines = paint(width, height) if width > 2 * _MARGIN and height > 2 else []
        rows = [Strip(line.render(self.app.console)) for line in lines]
        for y, (old, new) in enumerate(zip_longest(self._rows, rows)):
            if old != new:
                self.refresh(Region(0, y, width, 1))
        self._rows = rows

    def on_resize(self) -> None:
        self.show(self._paint)

    def render_line(self, y: int) -> Strip:
        row = self._rows[y] if y < len(self._rows) else Strip([])
        return row.adjust_cell_length(self.size.width).apply_style(self.rich_style)


class MapView(Canvas):
    DEFAULT_CLASSES = "panel"
    heading = ""

    def draw(
        self, scores: RuleScores, axes: Sequence[str], episodes: Sequence[int] = (), ended: bool | None = None
    ) -> None:
        """Over the first two of `axes`, with the ways that `episodes` took."""
        if not axes:
            return
        x, y = axes[0], axes[:2][-1]
        entitle(self, self.heading + reward_map(scores, x, y, 1, 1, ended).title)

        def paint(width: int, height: int) -> list[Text]:
            drawn = reward_map(scores, x, y, width - _MARGIN, 2 * (height - 1), ended)
            return _map(drawn, [path(scores, episode, x, y) for episode in episodes])

        self.show(paint)


class FigureView(Vertical):
    DEFAULT_CLASSES = "panel"

    def compose(self) -> ComposeResult:
        yield from (Static(), Chart("Nothing to show yet."), Canvas())

    def draw(self, drawn: Figure) -> None:
        self.border_title = ink(drawn.title)
        self.border_subtitle = None if isinstance(drawn, Bars) else ink(f"↑ {drawn.y}  → {drawn.x}", MUTED)
        chart, canvas = self.query_one(Chart), self.query_one(Canvas)
        self.query_one(Static).update(ink(drawn.note, MUTED))
        chart.display, canvas.display = isinstance(drawn, Plot), not isinstance(drawn, Plot)
        match drawn:
            case Plot():
                chart.plot(*_lines(drawn))
            case Bars():
                canvas.show(lambda width, height: _bars(drawn, width))
            case Heat():
                canvas.show(lambda width, height: _heat(drawn, width - _MARGIN, height - 1))


def _lines(plot: Plot) -> list[Line]:
    lines, colours = [], cycle([ACCENT, RIGHT, LEFT, WARN])
    for each in plot.series:
        xs, dots = each.xs.tolist(), each.marks == "dots"
        if each.spread is not None:
            lines += [Line(xs, (each.ys + side * each.spread).tolist(), "", FAINT) for side in (-1, 1)]
        backdrop = dots and not each.name and len(plot.series) > 1
        lines.append(Line(xs, each.ys.tolist(), each.name, FAINT if backdrop else next(colours), dots))
    return lines


def _bars(bars: Bars, width: int) -> list[Text]:
    label = min(max(map(len, bars.names)), width // 3)
    lines = [Text()]
    for name, value in zip(bars.names, bars.values, strict=True):
        flagged = name in bars.flagged
        length = round(value / (max(bars.values) or 1) * (width - label - 9))
        bar = ink(" " + "━" * length, WARN if flagged else ACCENT)
        lines.append(fitted(name, label) + bar + ink(f" {percent(value)}", MUTED) + ink(" !" * flagged, WARN))
    return lines


def _heat(heat: Heat, width: int, height: int) -> list[Text]:
    values = binned(binned(heat.values, 2 * height).T, width).T
    tall = max(2 * height // len(values), 1)
    tall -= tall % 2 * (tall > 1)
    values = np.repeat(values[:, np.arange(width) * values.shape[1] // width], tall, axis=0)
    reach = float(np.abs(values).max())
    low, ramp = (-reach, _SIGNED) if heat.signed else (0.0, AMOUNTS)
    rules = (1 + np.arange(0, len(values), 2) * len(heat.values) // len(values)).tolist()
    labels = {rules.index(rule): str(rule) for rule in rules}
    return _framed(shades(values, low, reach, ramp), {}, labels, _scale(heat.span, low, reach, ramp, width))


def _map(drawn: RewardMap, paths: list[tuple[Floats, Floats]]) -> list[Text]:
    height, width = len(drawn.values) // 2, drawn.values.shape[1]
    if not np.isfinite(drawn.values).all():
        return [ink("The reward is not finite all over this map.", MUTED)]
    left, right, bottom, top = drawn.extent
    dots = np.zeros((4 * height, 2 * width), bool)
    for xs, ys in paths:
        between = np.linspace(0, len(xs) - 1, 8 * len(xs))
        across = (np.interp(between, np.arange(len(xs)), xs) - left) / (right - left)
        down = (top - np.interp(between, np.arange(len(ys)), ys)) / (top - bottom)
        inside = (across >= 0) & (across < 1) & (down >= 0) & (down < 1)
        dots[(down[inside] * 4 * height).astype(int), (across[inside] * 2 * width).astype(int)] = True
    cells = np.einsum("iajb,ab->ij", dots.reshape(height, 4, width, 2), _DOTS)
    marks = {(row, column): chr(0x2800 + cells[row, column]) for row, column in np.argwhere(cells).tolist()}
    for rule, (row, column) in drawn.places().items():
        marks |= {(row // 2, min(column, width - len(str(rule + 1))) + i): d for i, d in enumerate(str(rule + 1))}
    low, high = float(drawn.values.min()), float(drawn.values.max())
    ticks = np.linspace(0, height - 1, 2 + height // 8).round().astype(int).tolist()
    decimals = 2 - math.floor(math.log10(top - bottom))
    labels = {row: figure(round(top - (top - bottom) * (row + 0.5) / height, decimals)) for row in ticks}
    return _framed(shades(drawn.values, low, high), marks, labels, _scale((left, right), low, high, REWARDS, width))


def _framed(pixels: Colours, marks: dict[tuple[int, int], str], labels: dict[int, str], scale: Text) -> list[Text]:
    """Two pixels to a cell, under `marks`, with `labels` down the left and `scale` below."""
    lines = []
    for row in range(0, len(pixels), 2):
        halves = zip(pixels[row].tolist(), pixels[min(row + 1, len(pixels) - 1)].tolist(), strict=True)
        cells = [
            (mark, f"#ffffff on {upper}") if (mark := marks.get((row // 2, column))) else ("▀", f"{upper} on {lower}")
            for column, (upper, lower) in enumerate(halves)
        ]
        runs = [("".join(glyph for glyph, _ in run), style) for style, run in groupby(cells, lambda cell: cell[1])]
        lines.append(Text.assemble((f"{labels.get(row // 2, ''):>{_MARGIN - 1}.{_MARGIN - 1}} ", MUTED), *runs))
    return [*lines, Text(" " * _MARGIN) + scale]


def _scale(span: tuple[float, float], low: float, high: float, ramp: Colours, width: int) -> Text:
    """The ends of the horizontal axis, and between them what the colours mean."""
    first, last = map(figure, span)
    key = Text.assemble(f"{figure(low)} ", *(("▬", colour) for colour in ramp.tolist()), f" {figure(high)}")
    room = width - len(first) - len(last)
    key = key if key.cell_len + 4 <= room else Text()
    key.align("center", max(room, 0))
    return Text.assemble(first, key, last, style=MUTED)
