"""What we know of environments that others wrote."""

METADATA = ("observation_names", "action_names")


def _planar(*joints: str) -> tuple[str, str]:
    """The names for a MuJoCo body that moves in a plane."""
    observed = ["z", "angle", *joints, "vx", "vz", "spin", *(f"{joint}_dot" for joint in joints)]
    return " ".join(observed), " ".join(f"{joint}_torque" for joint in joints)


_LANDER = "x y vx vy angle spin left_leg right_leg"
_KNOWN = {
    "Acrobot": ("cos_theta1 sin_theta1 cos_theta2 sin_theta2 theta1_dot theta2_dot", ""),
    "Blackjack": ("player_sum dealer_card usable_ace", ""),
    "CartPole": ("x x_dot theta theta_dot", ""),
    "CliffWalking": ("cell", ""),
    "CliffWalkingSlippery": ("cell", ""),
    "FrozenLake": ("cell", ""),
    "FrozenLake8x8": ("cell", ""),
    "HalfCheetah": _planar("back_thigh", "back_shin", "back_foot", "front_thigh", "front_shin", "front_foot"),
    "Hopper": _planar("thigh", "leg", "foot"),
    "InvertedPendulum": ("x theta x_dot theta_dot", "force"),
    "LunarLander": (_LANDER, "main_engine side_engine"),
    "LunarLanderContinuous": (_LANDER, "main_engine side_engine"),
    "MountainCar": ("position velocity", ""),
    "MountainCarContinuous": ("position velocity", "force"),
    "Pendulum": ("cos_theta sin_theta theta_dot", "torque"),
    "Taxi": ("state", ""),
    "Walker2d": _planar("right_thigh", "right_leg", "right_foot", "left_thigh", "left_leg", "left_foot"),
}


def known_names(env_id: str) -> dict[str, list[str]]:
    """Readable names for one of Gymnasium's own tasks, in the form of an environment's metadata."""
    listed = _KNOWN.get(env_id.rpartition("-v")[0], ("", ""))
    return {key: words.split() for key, words in zip(METADATA, listed, strict=True)}
