"""What we know of environments that others wrote: their features' names, and how they are best shown."""

from typing import NamedTuple


class Known(NamedTuple):
    observed: str = ""
    acted: str = ""
    meanings: tuple[str, ...] = ()
    """A name for each discrete action."""
    zoom: float | None = None
    """For a task that stays in the middle of a wide margin, the zoom that trims it."""
    close: bool = False
    """Whether it is hard to judge from its whole picture."""
    white: bool = False
    """Whether it is drawn on white. It is then shown on dark, which glares less."""


def _planar(*joints: str) -> Known:
    """A MuJoCo body that moves in a plane."""
    observed = ["z", "angle", *joints, "vx", "vz", "spin", *(f"{joint}_dot" for joint in joints)]
    return Known(" ".join(observed), " ".join(f"{joint}_torque" for joint in joints))


_ENGINES = ("coast", "left engine", "main engine", "right engine")
_TURNS = ("clockwise", "coast", "anticlockwise")
_LANDER = Known("x y vx vy angle spin left_leg right_leg", "main_engine side_engine", _ENGINES, close=True)
_KNOWN = {
    "Acrobot": Known("cos_theta1 sin_theta1 cos_theta2 sin_theta2 theta1_dot theta2_dot", "", _TURNS, white=True),
    "Blackjack": Known("player_sum dealer_card usable_ace"),
    "CartPole": Known("x x_dot theta theta_dot", "", ("left", "right"), white=True),
    **dict.fromkeys(("CliffWalking", "CliffWalkingSlippery", "FrozenLake", "FrozenLake8x8"), Known("cell")),
    "HalfCheetah": _planar("back_thigh", "back_shin", "back_foot", "front_thigh", "front_shin", "front_foot"),
    "Hopper": _planar("thigh", "leg", "foot"),
    "InvertedPendulum": Known("x theta x_dot theta_dot", "force"),
    **dict.fromkeys(("LunarLander", "LunarLanderContinuous"), _LANDER),
    "MountainCar": Known("position velocity", "", ("left", "coast", "right"), white=True),
    "MountainCarContinuous": Known("position velocity", "force", white=True),
    "Pendulum": Known("cos_theta sin_theta theta_dot", "torque", zoom=1.75, close=True, white=True),
    "Taxi": Known("state"),
    "Walker2d": _planar("right_thigh", "right_leg", "right_foot", "left_thigh", "left_leg", "left_foot"),
}


def known(env_id: str) -> Known:
    """What we know of the environment with this id, whatever its version; by default, nothing."""
    return _KNOWN.get(env_id.rpartition("-v")[0], Known())


def known_names(env_id: str) -> dict[str, list[str]]:
    """Names for one of Gymnasium's own tasks, in the form of an environment's metadata."""
    return {"observation_names": known(env_id).observed.split(), "action_names": known(env_id).acted.split()}
