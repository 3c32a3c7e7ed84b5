"""An orthographic camera that keeps what matters in the picture, and moves no more than it must."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Floats

_FILL = 0.88
"""The share of the picture that the subject may take, each way."""
GRAIN = 4
"""Pixels. A pane samples every fourth row, so nothing is drawn thinner than this. The camera also moves by whole
grains, so that scenery does not shimmer."""


class View(NamedTuple):
    """A picture's size in pixels, and its angle in degrees from the task's usual one."""

    width: int = 320
    height: int = 240
    turn: int = 0
    tilt: int = 0
    own: bool = False
    """Whether it is the environment's own picture, which needs OpenGL."""


class Camera:
    """Looks along `azimuth` and down by `elevation`. It starts on `stage`, and shows at least `span` metres."""

    def __init__(self, view: View, azimuth: float, elevation: float, stage: Floats, span: float) -> None:
        self.elevation = float(np.clip(elevation + view.tilt, 0, 90))
        turn, tilt = np.radians([azimuth + view.turn, self.elevation])
        right = np.array([np.sin(turn), -np.cos(turn), 0])
        self.forward = np.array([np.cos(turn) * np.cos(tilt), np.sin(turn) * np.cos(tilt), -np.sin(tilt)])
        self.axes = np.c_[right, np.cross(self.forward, right)]
        """The picture's right and down, as columns."""
        self.size = np.array([view.width, view.height])
        seen = stage @ self.axes
        self.centre = (seen.min(axis=0) + seen.max(axis=0)) / 2
        self.scale = self.size.min() / span
        """Pixels a metre."""
        self.keep(stage)

    def keep(self, points: Floats) -> None:
        """Zoom out, and then pan, just far enough to show these points."""
        seen = points @ self.axes
        low, high = seen.min(axis=0), seen.max(axis=0)
        self.scale /= max(1, *((high - low) * self.scale / self.size / _FILL))
        half = _FILL * self.size / self.scale / 2
        self.centre = np.clip(self.centre, high - half, low + half)

    def follow(self, point: Floats) -> None:
        """Put `point` in the middle. From the side the camera keeps its height, so that a jump or a fall shows."""
        x, y = point @ self.axes
        self.centre = np.array([x, y if self.elevation else self.centre[1]])

    def sees(self, points: Floats, radii: Floats) -> NDArray[np.bool_]:
        """Whether each ball may reach into the picture."""
        outside = np.abs(self.pixels(points) - self.size / 2) - self.size / 2
        return np.asarray(outside.max(axis=1) < radii * self.scale)

    def pixels(self, points: Floats) -> Floats:
        corner = np.round((self.centre * self.scale - self.size / 2) / GRAIN) * GRAIN
        projected: Floats = points @ (self.axes * self.scale) - corner
        return projected
