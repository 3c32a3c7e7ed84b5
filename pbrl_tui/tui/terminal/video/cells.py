"""Pictures as character cells, and the fewest escape codes that turn one grid of cells into the next.

A grid is an array (rows, columns, 3) of each cell's code point, foreground and background.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len

from pbrl_dsl import printable
from pbrl_tui.tui.terminal.video.palette import Codes, Palette, code, sgr
from pbrl_tui.tui.theme import BACKGROUND

Pixels = NDArray[np.uint8]
"""(height, width, 3) RGB."""
Caption = Sequence[tuple[str, str]]
"""One line of text, as pieces with their colours."""

SPACE = ord(" ")
_QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"  # bit 0 is the top left quarter, bit 3 the bottom right
_INVERSE = {ord(glyph): inverse for glyph, inverse in zip(_QUADRANTS, reversed(_QUADRANTS), strict=True)}
_GLYPHS = np.array([ord(glyph) for glyph in _QUADRANTS[1:8]], dtype=np.int32)
_INKED = (np.arange(1, 8)[:, None] >> np.arange(4) & 1).astype(np.float32)
_INK = _INKED.sum(axis=1)
# Each row is a unit contrast between a glyph's inked and bare quarters. The largest leaves the least squared error.
_CONTRASTS = (_INKED - _INK[:, None] / 4) / np.sqrt(_INK * (4 - _INK) / 4)[:, None]
_FLAT = 3 * 12.0**2  # below this squared contrast, a cell is drawn in one colour


def blank(rows: int, columns: int, palette: Palette) -> Codes:
    paper = code(BACKGROUND, palette)
    return np.tile(np.array([SPACE, paper, paper], dtype=np.int32), (rows, columns, 1))


def quadrants(samples: Pixels, palette: Palette) -> Codes:
    """Give each two by two block of samples the quadrant glyph and the two colours that match it best."""
    rows, columns = samples.shape[0] // 2, samples.shape[1] // 2
    quarters = samples.reshape(rows, 2, columns, 2, 3).transpose(1, 3, 4, 0, 2).reshape(4, -1).astype(np.float32)
    contrasts = (_CONTRASTS @ quarters).reshape(7, 3, -1)
    strengths = np.einsum("gcn,gcn->gn", contrasts, contrasts)
    best = strengths.argmax(axis=0)
    cell = np.arange(len(best))
    contrast = contrasts[best, :, cell] * (strengths[best, cell] > _FLAT)[:, None]
    mean, ink = quarters.mean(axis=0).reshape(3, -1).T + 0.5, _INK[best, None]
    foreground = palette.quantise(mean + contrast * np.sqrt((4 - ink) / (4 * ink)))
    background = palette.quantise(mean - contrast * np.sqrt(ink / (4 * (4 - ink))))
    glyph = np.where(foreground == background, np.int32(SPACE), _GLYPHS[best])
    return np.stack([glyph, foreground, background], axis=-1).reshape(rows, columns, 3)


def write(row: Codes, caption: Caption, palette: Palette) -> None:
    """Put `caption` at the start of one blank row of a grid."""
    column = 0
    for text, colour in caption:
        text = text[: len(row) - column]
        if cell_len(text) != len(text) or not text.isprintable():
            text = "".join(each if cell_len(each) == 1 else "?" for each in printable(text))
        row[column : column + len(text), 0] = list(map(ord, text))
        row[column : column + len(text), 1] = code(colour, palette)
        column += len(text)
    np.copyto(row[:, 1], row[:, 2], where=row[:, 0] == SPACE)


def escapes(grid: Codes, changed: NDArray[np.bool_], left: int, top: int, palette: Palette) -> str:
    """Draw the `changed` cells of a grid whose corner is at `left`, `top` on the screen.

    Colours cost more bytes than glyphs, so a cell is drawn inverted wherever that reuses the colours already set.
    """
    rows, columns = np.nonzero(changed)
    as_ink, as_paper = sgr(palette, foreground=True), sgr(palette, foreground=False)
    out: list[str] = []
    ink = paper = at_row = at_column = -1
    cells = zip((rows + top + 1).tolist(), (columns + left + 1).tolist(), *grid[changed].T.tolist(), strict=True)
    for row, column, point, foreground, background in cells:
        if row != at_row:
            out.append(f"\x1b[{row};{column}H")
        elif column != at_column:
            out.append("\x1b[C" if column == at_column + 1 else f"\x1b[{column - at_column}C")
        at_row, at_column = row, column + 1
        if (foreground == paper or background == ink) and background != paper and point in _INVERSE:
            glyph, foreground, background = _INVERSE[point], background, paper if point == SPACE else foreground
        else:
            glyph = chr(point)
        if foreground != ink and glyph != " ":
            ink = foreground
            if background != paper:
                paper = background
                out.append(f"\x1b[{as_ink(ink)};{as_paper(paper)}m{glyph}")
            else:
                out.append(f"\x1b[{as_ink(ink)}m{glyph}")
        elif background != paper:
            paper = background
            out.append(f"\x1b[{as_paper(paper)}m{glyph}")
        else:
            out.append(glyph)
    return "".join(out)
