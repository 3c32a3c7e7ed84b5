"""A first-person block room, after the Minecraft tasks of Arumugam et al. (2019). It needs no display."""

import math
from collections import deque
from typing import Any

import gymnasium
import numpy as np

from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.tasks.room_view import HALF_BLOCK, HALF_ROOM, SIZE, first_person, from_above

FORWARD, LEFT, RIGHT = range(3)
STRIDE, TURN = 0.5, math.radians(18)
BODY = 0.3
"""How near the agent's eye can come to a wall or to the block."""
NEAREST_START = 3.0
PERIMETER = 3.0


def wrapped(angle: float) -> float:
    """The same angle, from -π to π."""
    return math.remainder(angle, math.tau)


class Room(gymnasium.Env[Frame, int]):
    """A 10x10 room with a gold block in its centre, and stone walls, each trimmed in its own colour.

    Observation: the view ahead, 84x84 RGB. Actions: 0 moves 0.5 forward, sliding along any wall; 1 and 2 turn 18°
    left and right. Start: at least 3 from the centre, facing anywhere. `info` holds `distance` from the centre,
    `angle` (degrees clockwise round the centre from the start, 0 to 360) and `is_success`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012 - Gymnasium's own attribute

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gymnasium.spaces.Box(0, 255, (SIZE, SIZE, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(3)  # type: ignore[assignment]
        self.x, self.y, self.heading = NEAREST_START, 0.0, 0.0
        self._begin()

    @property
    def distance(self) -> float:
        """From the centre."""
        return math.hypot(self.x, self.y)

    @property
    def azimuth(self) -> float:
        """The direction from the centre to the agent."""
        return math.atan2(self.y, self.x)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        self.x = self.y = 0.0
        while self.distance < NEAREST_START:
            self.x, self.y = self.np_random.uniform(BODY - HALF_ROOM, HALF_ROOM - BODY, 2).tolist()
        self.heading = self.np_random.uniform(-math.pi, math.pi)
        self._begin()
        return self._view(), self._info()

    def step(self, action: int) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        before, bumped = self.azimuth, False
        if action == FORWARD:
            bumped = self._advance()
        else:
            self.heading = wrapped(self.heading + {LEFT: TURN, RIGHT: -TURN}[int(action)])
        reward, terminated = self._outcome(bumped, math.degrees(wrapped(before - self.azimuth)))
        return self._view(), reward, terminated, False, self._info()

    def render(self) -> Any:
        return self._view() if self.render_mode else None

    def render_map(self) -> Frame:
        """The room from above, for the coach's eyes only."""
        return from_above(self.x, self.y, self.heading, self._trail)

    def get_action_meanings(self) -> list[str]:
        return ["forward", "left", "right"]

    def _begin(self) -> None:
        self._start, self._succeeded = self.azimuth, False
        self._trail = deque([(self.x, self.y)], maxlen=60)

    def _advance(self) -> bool:
        """Move forward, unless the block is in the way. Returns whether it was."""
        edge = HALF_ROOM - BODY
        x = min(max(self.x + STRIDE * math.cos(self.heading), -edge), edge)
        y = min(max(self.y + STRIDE * math.sin(self.heading), -edge), edge)
        if max(abs(x), abs(y)) < HALF_BLOCK + BODY:
            return True
        self.x, self.y = x, y
        self._trail.append((x, y))
        return False

    def _outcome(self, bumped: bool, swept: float) -> tuple[float, bool]:
        """The reward and whether the episode ends, after a step that `swept` so many degrees clockwise."""
        raise NotImplementedError

    def _view(self) -> Frame:
        return first_person(self.x, self.y, self.heading)

    def _info(self) -> dict[str, Any]:
        angle = math.degrees(self._start - self.azimuth) % 360
        return {"distance": self.distance, "angle": angle, "is_success": self._succeeded}


class RoomGoal(Room):
    """Walk into the gold block. Each step costs 1; touching the block pays 200 more and ends the episode."""

    def _outcome(self, bumped: bool, swept: float) -> tuple[float, bool]:
        self._succeeded = bumped
        return 200.0 * bumped - 1, bumped


class RoomPatrol(Room):
    """Walk the perimeter clockwise. Success is a lap: 360° round the centre, never nearer to it than 3.

    A step on the perimeter pays the degrees that it sweeps clockwise. Only the time limit ends an episode.
    """

    def _begin(self) -> None:
        super()._begin()
        self._lap = 0.0

    def _outcome(self, bumped: bool, swept: float) -> tuple[float, bool]:
        outside = self.distance >= PERIMETER
        self._lap = max(self._lap + swept, 0.0) if outside else 0.0
        self._succeeded |= self._lap >= 360
        return swept * outside, False
