"""Pictures of the block room, ray-cast with NumPy: what the agent sees, and a map from above.

The room spans -5 to 5 on both axes; x runs east and y north. A heading is in radians, anticlockwise from east.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

SIZE = 84
HALF_ROOM, HALF_BLOCK = 5.0, 0.5
EYE, BLOCK_HEIGHT, STONE_HEIGHT, WALL_HEIGHT = 0.7, 1.0, 1.7, 2.0
RING, PANEL = 1.5, 2.5
"""The widths of the floor's rings and of the walls' panels."""
HALF_VIEW = np.radians(35)  # Minecraft's field of view is 70°

# Broad, flat colours: a terminal sends only the cells that change. Floor, gold and stone have two shades each.
SKY, FLOOR, GOLD, STONE, TRIMS = 0, 1, 3, 5, 7
PALETTE = np.array(
    [
        (95, 135, 175),
        *((95, 135, 95), (95, 157, 95)),
        *((255, 215, 0), (235, 185, 0)),
        *((128, 128, 128), (108, 108, 108)),
        *((175, 95, 95), (95, 95, 175), (168, 168, 168), (50, 135, 135)),  # atop the east, north, west and south walls
    ],
    dtype=np.uint8,
)

_OFFSETS = (np.tan(HALF_VIEW) * (1 - (2 * np.arange(SIZE) + 1) / SIZE)).astype(np.float32)
"""For each column, how far left its ray goes per unit of depth; for each row, how far up."""
_RISE = _OFFSETS[:, None]
_FLOOR_DEPTH = -EYE / _RISE[SIZE // 2 :]


def first_person(x: float, y: float, heading: float) -> NDArray[np.uint8]:
    """The view from (x, y), of shape (84, 84, 3)."""
    cos, sin = float(np.cos(heading)), float(np.sin(heading))
    rays = np.stack([cos - sin * _OFFSETS, sin + cos * _OFFSETS])
    rays[rays == 0] = 1e-9
    eye = np.array([[x], [y]], dtype=np.float32)
    onward = np.sign(rays)

    surface = np.full((SIZE, SIZE), SKY, dtype=np.uint8)
    east, north = eye[:, None] + rays[:, None] * _FLOOR_DEPTH
    surface[SIZE // 2 :] = FLOOR + (np.minimum(np.sqrt(east**2 + north**2) / RING, 2).astype(np.uint8) & 1)

    exits = (onward * HALF_ROOM - eye) / rays
    axis, depth = exits.argmin(axis=0), exits.min(axis=0)
    hit = eye + rays * depth
    wall = axis + 2 * (np.where(axis, *hit[::-1]) < 0)
    panel = np.rint(np.where(axis, *hit) / PANEL).astype(int) & 1
    _stand(surface, depth, WALL_HEIGHT, TRIMS + wall)
    _stand(surface, depth, STONE_HEIGHT, STONE + panel)

    entries, exits = (-onward * HALF_BLOCK - eye) / rays, (onward * HALF_BLOCK - eye) / rays
    depth = entries.max(axis=0)
    depth[(depth <= 0) | (depth > exits.min(axis=0))] = np.inf
    _stand(surface, depth, BLOCK_HEIGHT, GOLD + entries.argmax(axis=0))
    return PALETTE.take(surface, axis=0)


def _stand(surface: NDArray[np.uint8], depth: NDArray[np.floating], height: float, colour: NDArray[np.integer]) -> None:
    """Paint, in each column, an upright face that stands on the floor `depth` away."""
    level = EYE + _RISE * depth
    np.copyto(surface, colour.astype(np.uint8), where=(level >= 0) & (level <= height))


def from_above(x: float, y: float, heading: float, trail: Iterable[tuple[float, float]]) -> NDArray[np.uint8]:
    """A map with north up, of shape (84, 84, 3): the agent is a white dot, with its trail and field of view."""
    rim = 4
    scale = (SIZE / 2 - rim) / HALF_ROOM

    def at(east: float, north: float) -> tuple[float, float]:
        return (SIZE - 1) / 2 + scale * east, (SIZE - 1) / 2 - scale * north

    picture = np.full((SIZE, SIZE, 3), 28, dtype=np.uint8)
    picture[:, -rim:], picture[:rim], picture[:, :rim], picture[-rim:] = PALETTE[TRIMS:]
    image = Image.fromarray(picture)
    pen = ImageDraw.Draw(image)
    edges = (heading - HALF_VIEW, heading + HALF_VIEW)
    pen.polygon([at(x, y), *(at(x + 2.5 * np.cos(edge), y + 2.5 * np.sin(edge)) for edge in edges)], fill=(98, 98, 98))
    pen.line([at(*point) for point in trail], fill=tuple(PALETTE[FLOOR]), width=3)
    pen.rectangle([at(-HALF_BLOCK, HALF_BLOCK), at(HALF_BLOCK, -HALF_BLOCK)], fill=tuple(PALETTE[GOLD]))
    pen.ellipse([at(x - 0.55, y + 0.55), at(x + 0.55, y - 0.55)], fill="white")
    return np.array(image)
