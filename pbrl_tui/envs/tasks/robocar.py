"""A car that must drive to a goal, after Bewley and Lecue (2022). The paper gives no reward; this one is ours."""

import cmath
import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from pbrl_tui.envs.tasks.canvas import Canvas, Vector

TICK = 0.1
"""Seconds in a step."""
THRUST = 3.0
DRAG = 1.0
TIGHTEST_TURN = 1.0
"""The radius of the circle driven at full lock."""
GOAL_RADIUS = 1.0
REACH = 80.0
"""Further than the car can get from its goal in 200 steps: the observation's bound."""


class RoboCar(gymnasium.Env[Vector, Vector]):
    """Drive to the goal and stay there.

    Observation: `x`, `y`, `cos_heading`, `sin_heading`, `speed`, and the goal's `distance` and `bearing` (radians, to
    the left of straight ahead). Action: `throttle` and `steer` in [-1, 1]; the car can reverse.
    Reward: -distance / 10 at the start of each step, plus 1 within 1 of the goal.
    Start: at the origin, facing right, with the goal 5.5 to 9.5 away. End: only the time limit.
    Argument: `goal_angle`, how many degrees to either side of straight ahead the goal may lie.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": 30,
        "observation_names": ("x", "y", "cos_heading", "sin_heading", "speed", "distance", "bearing"),
        "action_names": ("throttle", "steer"),
    }

    def __init__(self, render_mode: str | None = None, goal_angle: float = 180.0) -> None:
        self.render_mode = render_mode
        self._high = np.array([REACH, REACH, 1, 1, THRUST / DRAG, REACH, math.pi], np.float32)
        self.observation_space = Box(-self._high, self._high)
        self.action_space = Box(-1.0, 1.0, (2,), np.float32)
        self._spread = math.radians(goal_angle)
        # Places are complex numbers, x + iy.
        self._path = [0j]
        self._goal = 0j
        self._heading = self._speed = 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._goal = cmath.rect(self.np_random.uniform(5.5, 9.5), self.np_random.uniform(-self._spread, self._spread))
        self._path = [0j]
        self._heading = self._speed = 0.0
        return self._observe(), {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        distance = abs(self._goal - self._path[-1])
        arrived = distance < GOAL_RADIUS
        throttle, steer = (min(max(float(control), -1.0), 1.0) for control in action)
        self._speed += TICK * (THRUST * throttle - DRAG * self._speed)
        self._heading += TICK * self._speed * steer / TIGHTEST_TURN
        self._path.append(self._path[-1] + cmath.rect(TICK * self._speed, self._heading))
        return self._observe(), arrived - distance / 10, False, False, {"is_success": arrived}

    def render(self) -> Any:
        here, facing = self._path[-1], cmath.rect(1, self._heading)
        extent = 11.5 * math.ceil(max(abs(here.real), abs(here.imag), 1) / 11)
        canvas = Canvas(-extent, extent, "#1c2330")
        canvas.disc((self._goal.real, self._goal.imag), GOAL_RADIUS * 1.2, "#2faf4f")
        canvas.line([(place.real, place.imag) for place in self._path[-60:]], 0.3, "#5f87af")
        corners = [here + facing * corner for corner in (1.3, -0.8 + 0.8j, -0.8 - 0.8j)]
        canvas.polygon([(corner.real, corner.imag) for corner in corners], "#ffdf5f")
        return canvas.pixels()

    def _observe(self) -> Vector:
        here, facing = self._path[-1], cmath.rect(1, self._heading)
        distance, bearing = cmath.polar((self._goal - here) / facing)
        seen = np.array([here.real, here.imag, facing.real, facing.imag, self._speed, distance, bearing], np.float32)
        return np.minimum(np.maximum(seen, -self._high), self._high)
