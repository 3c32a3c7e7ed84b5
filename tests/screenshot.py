"""Draws a pyte screen as a terminal would, with block, line and braille glyphs that fill their cells."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 10, 20
_NAMES = ["black", "red", "green", "brown", "blue", "magenta", "cyan", "white"]
_DARK = ["000000", "cd0000", "00cd00", "cdcd00", "0000ee", "cd00cd", "00cdcd", "e5e5e5"]
_BRIGHT = ["7f7f7f", "ff0000", "00ff00", "ffff00", "5c5cff", "ff00ff", "00ffff", "ffffff"]
_COLOURS = dict(zip(_NAMES + [f"bright{name}" for name in _NAMES], _DARK + _BRIGHT, strict=True))
_COLOURS |= {"bfightmagenta": "ff00ff"}  # as pyte spells it
_QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]
_CORNERS = {"╭": (1, 1), "╮": (-1, 1), "╰": (1, -1), "╯": (-1, -1)}


def draw(screen):
    image = Image.new("RGB", (screen.columns * WIDTH, screen.lines * HEIGHT))
    for y in range(screen.lines):
        for x in range(screen.columns):
            cell = screen.buffer[y][x]
            ink, paper = _colour(cell.fg, "e4e4e4"), _colour(cell.bg, "121212")
            ink, paper = (paper, ink) if cell.reverse else (ink, paper)
            box = (x * WIDTH, y * HEIGHT, (x + 1) * WIDTH, (y + 1) * HEIGHT)
            image.paste(paper, box)
            image.paste(ink, box, _mask(cell.data or " ", cell.bold))
    return image


def _colour(name, default):
    return "#" + (default if name == "default" else _COLOURS.get(name, name))


@cache
def _mask(glyph, bold):
    mask = Image.new("L", (WIDTH, HEIGHT))
    pen, middle, centre = ImageDraw.Draw(mask), HEIGHT // 2, WIDTH // 2
    if glyph in _QUADRANTS:
        for bit in range(4):
            if _QUADRANTS.index(glyph) >> bit & 1:
                x, y = bit % 2 * centre, bit // 2 * middle
                pen.rectangle((x, y, x + centre - 1, y + middle - 1), 255)
    elif "▁" <= glyph <= "▇":
        pen.rectangle((0, HEIGHT - HEIGHT * (ord(glyph[0]) - 0x2580) // 8, WIDTH, HEIGHT), 255)
    elif "⠀" <= glyph <= "⣿":
        for bit, (x, y) in enumerate(_DOTS):
            if ord(glyph[0]) >> bit & 1:
                pen.ellipse((1 + 5 * x, 1 + 5 * y, 3 + 5 * x, 3 + 5 * y), 255)
    elif glyph in _CORNERS:
        x, y = _CORNERS[glyph]
        xs, ys = sorted((centre, centre + 40 * x)), sorted((middle, middle + 40 * y))
        pen.rounded_rectangle((xs[0], ys[0], xs[1], ys[1]), 4, outline=255)
    elif glyph in "─━│┼┴":
        if glyph != "│":
            pen.line((0, middle, WIDTH, middle), 255, 3 if glyph == "━" else 1)
        if glyph in "│┼┴":
            pen.line((centre, 0, centre, middle if glyph == "┴" else HEIGHT), 255)
    else:
        pen.text((0, 15), glyph, 255, _font(bold), anchor="ls")
    return mask


@cache
def _font(bold):
    fonts = Path(find_spec("matplotlib").origin).parent / "mpl-data" / "fonts" / "ttf"
    return ImageFont.truetype(fonts / f"DejaVuSansMono{'-Bold' if bold else ''}.ttf", 16)
