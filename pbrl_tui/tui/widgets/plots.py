"""One quantity against time, as a line of braille dots with its range and its zero."""

from itertools import groupby

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.explain.words import figure
from pbrl_tui.tui.terminal.video import Caption
from pbrl_tui.tui.theme import FAINT, MUTED

_AXIS = 9
_BRAILLE = 0x2800
_DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # the bit of each dot in a cell


class Plot:
    """`values` on a time axis of `steps`, from `low` to `high`. Zero is taken in, unless that would flatten it."""

    def __init__(self, values: Floats, steps: int, low: float, high: float, rows: int, columns: int) -> None:
        if low == high or min(abs(low), abs(high)) <= high - low:
            low, high = min(low, 0), max(high, 0)
        width, top = max(columns - _AXIS - 1, 1), 4 * rows - 1
        self._cells_a_step = width / max(steps, 1)
        scale = top / (high - low or 1)
        # Each column of dots spans all the values in its stretch of time, so that no spike is lost.
        times = np.linspace(0, steps, 2 * width + 1)
        times = times[times <= len(values) - 1]
        levels = (high - values) * scale
        edges = np.interp(times, np.arange(len(values)), levels)
        columns_of_steps = np.searchsorted(times, np.arange(len(values)), side="right") - 1
        upper, lower = edges.copy(), edges.copy()
        for bound, extreme in ((upper, np.minimum), (lower, np.maximum)):
            bound[:-1] = extreme(edges[:-1], edges[1:])
            extreme.at(bound, columns_of_steps, levels)
        dots, heights = np.zeros((top + 1, 2 * width + 1), bool), np.arange(top + 1)[:, None]
        dots[:, : len(times)] = (upper.round() <= heights) & (heights <= lower.round())
        self._cells = np.einsum("ryxd,yd->rx", dots[:, :-1].reshape(rows, 4, width, 2), _DOTS).tolist()
        zero = round(high * scale) if low <= 0 <= high else -1
        self._blanks = ["▔──▁"[zero % 4] if row == zero // 4 else " " for row in range(rows)]
        self._ticks = {zero // 4: "0", rows - 1: figure(low), 0: figure(high)}

    def lines(self, moment: int, colour: str) -> list[Caption]:
        """The line is lit as far as `moment`."""
        lit, lines = moment * self._cells_a_step, list[Caption]()
        for row, (cells, blank) in enumerate(zip(self._cells, self._blanks, strict=True)):
            line = [(f"{self._ticks.get(row, ''):>{_AXIS - 1}} ", MUTED)]
            for ink, run in groupby(
                enumerate(cells), lambda at: FAINT if not at[1] else MUTED if at[0] > lit else colour
            ):
                line.append(("".join(chr(_BRAILLE + cell) if cell else blank for _, cell in run), ink))
            lines.append(line)
        return lines
