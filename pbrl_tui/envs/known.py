"""What we know of environments that others wrote: their features' names, and how they are best shown."""

import re
from typing import Any, NamedTuple

import gymnasium


class Known(NamedTuple):
    observed: str = ""
    acted: str = ""
    meanings: tuple[str, ...] = ()
    """A name for each discrete action."""
    crop: tuple[float, float, float, float] | None = None
    """For a task that stays in one part of its picture: that part's left, top, right and bottom, from 0 to 1."""
    close: bool = False
    """Whether it is hard to judge from its whole picture."""
    white: bool = False
    """Whether it is drawn on white. It is then shown on dark, which glares less."""


def _planar(*joints: str) -> Known:
    """A MuJoCo body that moves in a plane."""
    observed = ["z", "angle", *joints, "vx", "vz", "spin", *(f"{joint}_dot" for joint in joints)]
    return Known(" ".join(observed), " ".join(f"{joint}_torque" for joint in joints))


def _each(names: str, parts: str = "x y z") -> str:
    return " ".join(f"{name}_{part}" for name in names.split() for part in parts.split())


_MIDDLE = (0.214, 0.214, 0.786, 0.786)
_ENGINES = ("coast", "left engine", "main engine", "right engine")
_TURNS = ("clockwise", "coast", "anticlockwise")
_LANDER = Known("x y vx vy angle spin left_leg right_leg", "main_engine side_engine", _ENGINES, close=True)
_KNOWN = {
    "Acrobot": Known("cos_theta1 sin_theta1 cos_theta2 sin_theta2 theta1_dot theta2_dot", "", _TURNS, white=True),
    "Blackjack": Known("player_sum dealer_card usable_ace"),
    "CartPole": Known("x x_dot theta theta_dot", "", ("left", "right"), white=True),
    **dict.fromkeys(("CliffWalking", "CliffWalkingSlippery", "FrozenLake", "FrozenLake8x8"), Known("cell")),
    "HalfCheetah": _planar("back_thigh", "back_shin", "back_foot", "front_thigh", "front_shin", "front_foot"),
    **dict.fromkeys(("highway", "highway-fast"), Known(crop=(0.17, 0, 0.57, 1), close=True)),
    "Hopper": _planar("thigh", "leg", "foot"),
    "InvertedPendulum": Known("x theta x_dot theta_dot", "force"),
    **dict.fromkeys(("LunarLander", "LunarLanderContinuous"), _LANDER),
    "MountainCar": Known("position velocity", "", ("left", "coast", "right"), white=True),
    "MountainCarContinuous": Known("position velocity", "force", white=True),
    "Pendulum": Known("cos_theta sin_theta theta_dot", "torque", crop=_MIDDLE, close=True, white=True),
    "Taxi": Known("state"),
    "Walker2d": _planar("right_thigh", "right_leg", "right_foot", "left_thigh", "left_leg", "left_foot"),
}


def known(env_id: str) -> Known:
    """What we know of the environment with this id, whatever its version; by default, nothing."""
    return _KNOWN.get(env_id.removeprefix("highway_env:").rpartition("-v")[0], Known())


def known_names(env_id: str) -> dict[str, list[str]]:
    """Names for one of Gymnasium's own tasks, in the form of an environment's metadata."""
    return {"observation_names": known(env_id).observed.split(), "action_names": known(env_id).acted.split()}


_METAWORLD_FRAME = f"{_each('hand')} gripper {_each('object object2', 'x y z q0 q1 q2 q3')}"
_METAWORLD = {
    "observation_names": f"{_METAWORLD_FRAME} {_each(_METAWORLD_FRAME, 'before')} {_each('goal')}".split(),
    "action_names": ["dx", "dy", "dz", "grip"],
}

_FINGERS, _VELOCITY = "right_finger left_finger", "vx vy vz"
_FETCH_START = _each("achieved goal hand")
_FETCH_END = f"{_each('hand', _VELOCITY)} {_each(_FINGERS, 'dot')}"
_OBJECT = f"{_each('object', 'x y z dx dy dz')} {_FINGERS} {_each('object', 'roll pitch yaw dvx dvy dvz wx wy wz')}"
_FETCH = {"FetchReach": f"{_FETCH_START} {_FINGERS} {_FETCH_END}", "Fetch": f"{_FETCH_START} {_OBJECT} {_FETCH_END}"}

_POINT_MAZE = {
    "observation_names": _each("achieved goal ball", "x y").split() + _each("ball", "vx vy").split(),
    "action_names": ["x_force", "y_force"],
}

ROBOTICS = re.compile("Fetch|PointMaze|AntMaze|HandReach|HandManipulate|Adroit|FrankaKitchen", re.IGNORECASE)
"""How the ids that gymnasium-robotics registers start."""


def suite(env_id: str) -> bool:
    """Whether this names a task of DMControl or Meta-World, and so no module of the user's."""
    return bool(re.fullmatch(r"dmc:\w+(-(?!v\d)\w+)+|metaworld:[a-z\d_-]+", env_id, re.IGNORECASE))


def install(extra: str) -> str:
    return f"Add it with `pip install 'pbrl-tui[{extra}]'`."


def inferred_names(env: gymnasium.Env[Any, Any]) -> dict[str, Any]:
    """Names that follow from how Meta-World, gymnasium-robotics and highway-env lay out their observations."""
    inner: Any = env.unwrapped
    package, _, module = type(inner).__module__.partition(".")
    if package == "metaworld":
        return _METAWORLD
    if package == "gymnasium_robotics" and ".fetch." in module:
        observed = _FETCH["Fetch" if inner.has_object else "FetchReach"]
        return {"observation_names": observed.split(), "action_names": _METAWORLD["action_names"]}
    if package == "gymnasium_robotics" and module.endswith("point_maze"):
        return _POINT_MAZE
    if package == "highway_env" and type(inner.observation_type).__name__ == "KinematicObservation":
        rows = ["ego", *(f"car{i}" for i in range(1, inner.observation_type.vehicles_count))]
        return {"observation_rows": rows, "observation_columns": inner.observation_type.features}
    return {}


def is_maze(env: gymnasium.Env[Any, Any]) -> bool:
    """Whether this is a gymnasium-robotics maze, which observes its goals and then the end of its robot's values."""
    return type(env.unwrapped).__module__.startswith("gymnasium_robotics.envs.maze.")


def goals(env: gymnasium.Env[Any, Any]) -> Any:
    """The points that a task aims at, where its model does not show them until OpenGL draws it."""
    inner: Any = env.unwrapped
    package = type(inner).__module__.partition(".")[0]
    if package == "metaworld":
        return inner._target_pos
    if ".shadow_dexterous_hand.manipulate" in type(inner).__module__:
        inner._render_callback()  # puts back its goal, a body that touches nothing and so falls at every step
    return inner.goal if package == "gymnasium_robotics" and re.search("Fetch|HandReach", type(inner).__name__) else ()
