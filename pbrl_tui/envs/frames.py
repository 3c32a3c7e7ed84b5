"""What `render()` returns, as RGB bytes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.errors import RunError

Frame = NDArray[np.uint8]
_CHANNELS = (1, 3, 4)


class NoPicture(RunError):
    """The episode cannot be drawn as it happened. Its features can still be plotted."""


def rgb(rendered: Any) -> Frame:
    """A new (height, width, 3) array, from a grey, RGB or RGBA picture with its channels first or last.

    Floats that all lie from 0 to 1 are fractions of white, as in Matplotlib.
    """
    pixels = np.asarray(rendered)
    pixels = pixels[-1] if pixels.ndim == 4 and len(pixels) else pixels  # the newest of a list or batch
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim != 3 or pixels.shape[2] not in _CHANNELS or pixels.dtype.kind not in "buif" or not pixels.size:
        raise NoPicture("")
    pixels = pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels[..., :3]
    if pixels.dtype != np.uint8:
        white = 1 if pixels.dtype.kind in "bf" and pixels.max() <= 1 + 1e-3 else 255
        pixels = np.rint(np.nan_to_num(pixels * (255 / white))).clip(0, 255)
    return np.array(pixels, np.uint8)
