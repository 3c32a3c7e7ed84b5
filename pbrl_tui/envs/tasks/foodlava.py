"""A maze with lava at the bottom and food at the top, after Bewley and Lecue (2022)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from pbrl_tui.envs.tasks.canvas import Canvas, Vector

SIDE = 10.0
STRIDE = 0.25
LAVA_BELOW = 3.0
FOOD_FROM = 8.0
WALLS = ((0.0, 6.0, 3.0), (4.0, 10.0, 6.0))
"""Each runs from one x to another, at a height y."""


class FoodLava(gymnasium.Env[Vector, Vector]):
    """Walk out of the lava, round two walls and on to the food.

    Observation: `x`, `y` in [0, 10]. Action: `move_x`, `move_y` in [-1, 1], times 0.25. Walls cancel a move.
    Reward: +1 for a step that starts on the food (x ≥ 8 and y ≥ 8), -1 for one that starts in the lava (y < 3).
    Start: anywhere. End: only the time limit.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": 30,
        "observation_names": ("x", "y"),
        "action_names": ("move_x", "move_y"),
    }

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = Box(0.0, SIDE, (2,), np.float32)
        self.action_space = Box(-1.0, 1.0, (2,), np.float32)
        self._path: list[tuple[float, float]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        """`options={"position": (x, y)}` chooses the start."""
        super().reset(seed=seed)
        x, y = (options or {}).get("position", self.np_random.uniform(0, SIDE, 2))
        self._path = []
        return self._arrive(x, y), {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        x, y = self._path[-1]
        fed = x >= FOOD_FROM and y >= FOOD_FROM
        dx, dy = (STRIDE * min(max(float(move), -1.0), 1.0) for move in action)
        to_x, to_y = (float(np.float32(min(max(place, 0.0), SIDE))) for place in (x + dx, y + dy))
        for left, right, height in WALLS:
            if (y < height) != (to_y < height) and left <= x + (to_x - x) * (height - y) / (to_y - y) <= right:
                to_x, to_y = x, y
        return self._arrive(to_x, to_y), float(fed) - float(y < LAVA_BELOW), False, False, {"is_success": fed}

    def render(self) -> Any:
        canvas = Canvas(0, SIDE, "#1c2330")
        canvas.polygon([(0, 0), (SIDE, 0), (SIDE, LAVA_BELOW), (0, LAVA_BELOW)], "#af2f1f")
        canvas.polygon([(FOOD_FROM, FOOD_FROM), (SIDE, FOOD_FROM), (SIDE, SIDE), (FOOD_FROM, SIDE)], "#2faf4f")
        for left, right, height in WALLS:
            canvas.line([(left, height), (right, height)], 0.3, "#c6c6c6")
        canvas.line(self._path[-30:], 0.15, "#5f87af")
        canvas.disc(self._path[-1], 0.38, "#ffdf5f")
        return canvas.pixels()

    def _arrive(self, x: float, y: float) -> Vector:
        position = np.array([x, y], np.float32)
        self._path.append((float(position[0]), float(position[1])))
        return position
