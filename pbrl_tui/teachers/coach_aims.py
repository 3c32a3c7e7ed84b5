"""What each simulated coach wants, judged from state that the learner cannot see."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import gymnasium

from pbrl_tui.envs.tasks.room import FORWARD, LEFT, PERIMETER, RIGHT, STRIDE, TURN, Room, wrapped
from pbrl_tui.envs.tasks.room_view import HALF_VIEW
from pbrl_tui.errors import InputError

Aim = Callable[[int | None], Iterable[Any]]
"""Given the episode's previous choice, if any, the actions that the coach would accept now."""


def aim_for(env: gymnasium.Env[Any, Any]) -> Aim:
    """The `good_actions()` of the environment or one of its wrappers, or else a built-in aim."""
    if env.has_wrapper_attr("good_actions"):
        return lambda _: env.get_wrapper_attr("good_actions")()
    for kind in type(env.unwrapped).__mro__:
        if kind.__name__ in _AIMS:
            return partial(_AIMS[kind.__name__], env.unwrapped)
    raise InputError(
        f"No simulated coach knows what {type(env.unwrapped).__name__} should do. Coach it yourself, or give the "
        "environment a method good_actions() that returns the actions to accept in its present state."
    )


def _steer(bearing: float, tolerance: float, previous: int | None) -> set[int]:
    """Go forward if roughly on course, or turn towards the target.

    While the target is out of sight, a turn the long way round is accepted too, so long as it is kept up.
    """
    accepted = {FORWARD} if abs(bearing) <= tolerance else set()
    if abs(bearing) > TURN / 2:
        accepted.add(LEFT if bearing > 0 else RIGHT)
    if abs(bearing) > HALF_VIEW + TURN and previous in (LEFT, RIGHT):
        accepted.add(previous)
    return accepted


def _reach_the_block(room: Room, previous: int | None) -> set[int]:
    return _steer(wrapped(room.azimuth + math.pi - room.heading), math.radians(25), previous)


def _patrol(room: Room, previous: int | None) -> set[int]:
    """Head for a point 30° further clockwise, on a circle near the walls; never stray inside the perimeter."""
    ahead, radius = room.azimuth - math.radians(30), 4.3
    course = math.atan2(radius * math.sin(ahead) - room.y, radius * math.cos(ahead) - room.x)
    landing = math.hypot(room.x + STRIDE * math.cos(room.heading), room.y + STRIDE * math.sin(room.heading))
    strays = landing < min(room.distance, PERIMETER + 0.2)
    return _steer(wrapped(course - room.heading), TURN / 2 if strays else math.radians(30), previous)


def _balance(cart: Any, previous: int | None) -> set[int]:
    """Push towards where the pole is falling. Either push will do while it is nearly upright and still."""
    position, velocity, angle, spin = cart.state
    falling = angle + 0.3 * spin + 0.02 * position + 0.06 * velocity
    return {0, 1} if abs(falling) < 0.02 else {int(falling > 0)}


def _swing(car: Any, previous: int | None) -> set[int]:
    """Push the way that the car is rolling. Either push will do at a standstill."""
    velocity = car.state[1]
    return {0, 2} if abs(velocity) < 0.002 else {2 if velocity > 0 else 0}


_AIMS: dict[str, Callable[[Any, int | None], set[int]]] = {
    "RoomGoal": _reach_the_block,
    "RoomPatrol": _patrol,
    "CartPoleEnv": _balance,
    "MountainCarEnv": _swing,
}
