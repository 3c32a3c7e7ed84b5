"""The colours that a terminal can show. A colour's code is its ANSI number, or 0xRRGGBB in truecolor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from rich.color import Color, ColorSystem
from rich.style import Style

Codes = NDArray[np.int32]

# Y, Cb and Cr. Chroma counts three times over, or dull colours would all snap to the many greys.
_PERCEIVED = np.array([[0.299, 0.587, 0.114], [-0.507, -0.993, 1.5], [1.5, -1.257, -0.243]], dtype=np.float32)
_LEVELS = np.linspace(0, 255, 32).round().astype(np.int32)
_XTERM_16 = (
    "000000 cd0000 00cd00 cdcd00 0000ee cd00cd 00cdcd e5e5e5 7f7f7f ff0000 00ff00 ffff00 5c5cff ff00ff 00ffff ffffff"
)


@dataclass(frozen=True)
class Palette:
    system: ColorSystem
    grey: bool = False

    def quantise(self, rgb: NDArray[np.float32]) -> Codes:
        """The nearest code to each of (..., 3) colours."""
        level = rgb.astype(np.int32) >> 3
        return self._nearest.take(level[..., 0] << 10 | level[..., 1] << 5 | level[..., 2])

    @cached_property
    def _nearest(self) -> Codes:
        rgb = np.stack(np.meshgrid(_LEVELS, _LEVELS, _LEVELS, indexing="ij"), axis=-1)
        if self.grey:
            rgb = np.repeat(rgb @ _PERCEIVED[:1].T, 3, axis=-1).round().clip(0, 255).astype(np.int32)
        if self.system is ColorSystem.TRUECOLOR:
            return (rgb @ [1 << 16, 1 << 8, 1]).astype(np.int32)
        if self.system is ColorSystem.EIGHT_BIT:
            codes = np.arange(16, 256, dtype=np.int32)  # a user's theme redefines the first sixteen
            colours = np.array([Color.from_ansi(code).get_truecolor() for code in range(16, 256)])
        else:
            codes = np.arange(16, dtype=np.int32)
            colours = np.array([list(bytes.fromhex(colour)) for colour in _XTERM_16.split()])
        if self.grey:
            neutral = np.ptp(colours, axis=1) == 0
            codes, colours = codes[neutral], colours[neutral]
        wanted, offered = rgb.astype(np.float32) @ _PERCEIVED.T, colours.astype(np.float32) @ _PERCEIVED.T
        return np.stack([codes[((offered**2).sum(axis=1) - 2 * red @ offered.T).argmin(axis=-1)] for red in wanted])


@cache
def palette(color_system: str | None, grey: bool) -> Palette:
    """The palette for one of Rich's colour systems."""
    systems = {"truecolor": ColorSystem.TRUECOLOR, "256": ColorSystem.EIGHT_BIT}
    return Palette(systems.get(color_system or "", ColorSystem.STANDARD), grey)


@cache
def code(colour: str, palette: Palette) -> int:
    """The code of one of the theme's colours, as Textual would draw it."""
    red, green, blue = Color.parse(colour).get_truecolor()
    if palette.grey:
        red = green = blue = round(float(_PERCEIVED[0] @ (red, green, blue)))
    number = Color.from_rgb(red, green, blue).downgrade(palette.system).number
    return red << 16 | green << 8 | blue if number is None else number


@cache
def sgr(palette: Palette, *, foreground: bool) -> Callable[[int], str]:
    """Gives the SGR parameters that select a code as the foreground, or as the background."""
    return cache(lambda code: ";".join(_colour(code, palette).get_ansi_codes(foreground)))


def style(foreground: int, background: int, palette: Palette) -> Style:
    return Style.from_color(_colour(foreground, palette), _colour(background, palette))


def _colour(code: int, palette: Palette) -> Color:
    if palette.system is ColorSystem.TRUECOLOR:
        return Color.from_rgb(*code.to_bytes(3))
    return Color.from_ansi(code)
