"""A square picture drawn in world coordinates, with y upwards."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Point = tuple[float, float]
Vector = NDArray[np.float32]
PIXELS = 240


class Canvas:
    def __init__(self, low: float, high: float, background: str) -> None:
        self._low, self._high, self._scale = low, high, PIXELS / (high - low)
        self._image = Image.new("RGB", (PIXELS, PIXELS), background)
        self._draw = ImageDraw.Draw(self._image)

    def polygon(self, corners: Sequence[Point], colour: str) -> None:
        self._draw.polygon([self._place(corner) for corner in corners], colour)

    def line(self, points: Sequence[Point], width: float, colour: str) -> None:
        self._draw.line([self._place(point) for point in points], colour, max(round(width * self._scale), 1))

    def disc(self, centre: Point, radius: float, colour: str) -> None:
        self._draw.circle(self._place(centre), radius * self._scale, colour)

    def pixels(self) -> NDArray[np.uint8]:
        return np.array(self._image)

    def _place(self, point: Point) -> Point:
        return (point[0] - self._low) * self._scale, (self._high - point[1]) * self._scale
