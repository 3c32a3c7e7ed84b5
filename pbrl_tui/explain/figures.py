"""Figures as data. The terminal and the report each know how to draw these three kinds."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pbrl_tui.data.arrays import Floats


class Series(NamedTuple):
    name: str
    xs: Floats
    ys: Floats
    marks: Literal["line", "dots"] = "line"
    spread: Floats | None = None
    """How far a band reaches to either side of `ys`."""


class Plot(NamedTuple):
    title: str
    note: str
    """How to read the figure, in a sentence."""
    x: str
    y: str
    series: list[Series]


class Bars(NamedTuple):
    title: str
    note: str
    x: str
    names: list[str]
    values: list[float]
    flagged: Sequence[str] = ()
    ranges: Sequence[tuple[float, float] | None] = ()


class Heat(NamedTuple):
    title: str
    note: str
    x: str
    y: str
    span: tuple[float, float]
    """Of `x`, from the first column to the last."""
    values: Floats
    """(rows, columns); rows count from 1."""
    signed: bool = False


Figure = Plot | Bars | Heat


def series(name: str, xs: ArrayLike, ys: ArrayLike, marks: Literal["line", "dots"] = "line") -> Series:
    return Series(name, np.asarray(xs, np.float64), np.asarray(ys, np.float64), marks)


def binned(values: Floats, most: int) -> Floats:
    """(n, ...) `values` as at most `most` means of neighbours."""
    if len(values) <= most:
        return values
    return np.array([part.mean(axis=0) for part in np.array_split(values, most)])


def trend(values: Floats, points: int) -> Series:
    return series("", binned(np.arange(len(values), dtype=np.float64), points), binned(values, points))


def learning_curve(title: str, measure: str, returns: ArrayLike) -> Plot:
    dots = series("", range(np.size(returns)), returns, "dots")
    drawn = [dots, trend(dots.ys, min(max(len(dots.ys) // 6, 2), 30))]
    return Plot(title, f"Each episode's return, by {measure}.", "episode", "return", drawn)
