"""The names by which rules speak of a step."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from pbrl_dsl import RESERVED
from pbrl_tui.envs.spaces import Actions, Floats, Observations
from pbrl_tui.errors import InputError

TABLE_COLUMNS = frozenset({"episode", "step", "reward", "terminated", "truncated", "horizon", "ended"})

_METADATA = ("observation_names", "action_names")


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


@dataclass(frozen=True)
class Features:
    """The columns of a step's row: what was observed, what was done, then what was observed next."""

    observed: tuple[str, ...]
    acted: tuple[str, ...]
    """Features with no `next.`: the action, then values from the step's `info`."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.observed + self.acted

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.names + tuple(f"next.{name}" for name in self.observed)

    def spelt(self, names: Collection[str]) -> "Features":
        """The same features, in the letter case that `names` have."""
        wanted = {name.removeprefix("next.") for name in names}
        spelling = {name.lower(): name for name in wanted.difference(self.names)}
        cases = Counter(name.lower() for name in self.names)
        new = [spelling.get(n.lower(), n) if cases[n.lower()] == 1 and n not in wanted else n for n in self.names]
        return Features(tuple(new[: len(self.observed)]), tuple(new[len(self.observed) :]))

    def named(self, rows: Floats) -> dict[str, Any]:
        """(..., columns) rows, as the rules read them."""
        return dict(zip(self.columns, rows.T, strict=True))

    def resting(self, rows: Floats) -> Floats:
        """The resting step that follows each of these last steps: the final observation and the last action."""
        rested = rows.copy()
        rested[..., : len(self.observed)] = rows[..., len(self.names) :]
        return rested


def identifier(name: str) -> str:
    """A name as people write it, such as 'Joint 1 (rad)', in the form that rules use: joint_1_rad."""
    if not (name.isascii() and name.isidentifier()):
        letters = "".join(_spelt(letter) for letter in unicodedata.normalize("NFKD", name.casefold()))
        name = re.sub(r"[^a-z0-9]+", "_", letters.lower()).strip("_")
    return f"obs_{name}" if name in RESERVED or name in TABLE_COLUMNS or not name.isidentifier() else name


def _spelt(letter: str) -> str:
    if letter.isascii() or not letter.isalpha():
        return "" if unicodedata.combining(letter) else letter
    return f"_{unicodedata.name(letter, '').rpartition(' ')[2]}_"  # θ is GREEK SMALL LETTER THETA


def name_features(env: gymnasium.Env[Any, Any], names: Sequence[str] = (), info: Sequence[str] = ()) -> Features:
    """Name an environment's features: from `names`, else its metadata, else our table, else by position."""
    standard = env.spec and type(env.unwrapped).__module__.startswith("gymnasium.")
    metadata = {**(known_names(env.spec.id) if standard and env.spec else {}), **env.metadata}
    return name_spaces(env.observation_space, env.action_space, metadata, names, info)


def known_names(env_id: str) -> dict[str, list[str]]:
    """Readable names for one of Gymnasium's own tasks, in the form of an environment's metadata."""
    listed = _KNOWN.get(env_id.rpartition("-v")[0], ("", ""))
    return {key: words.split() for key, words in zip(_METADATA, listed, strict=True)}


def name_spaces(
    observation_space: gymnasium.Space[Any],
    action_space: gymnasium.Space[Any],
    metadata: Mapping[str, Any],
    names: Sequence[str] = (),
    info: Sequence[str] = (),
) -> Features:
    observed, acted = Observations.of(observation_space).names, Actions.of(action_space).names
    for default, key in zip((observed, acted), _METADATA, strict=True):
        if len(metadata.get(key) or ()) == len(default):
            default[:] = metadata.get(key, ())
    if names and len(names) not in (len(observed), len(observed) + len(acted)):
        raise InputError(
            f"names lists {len(names)} names, but the observation has {len(observed)} values "
            f"and the action {len(acted)}: give {len(observed)} or {len(observed) + len(acted)}."
        )
    every = [*names, *(observed + acted)[len(names) :], *(f"info_{key}" for key in info)]
    every = [identifier(str(name)) for name in every]
    for name, count in Counter(every).items():
        if count > 1:
            raise InputError(f"Two features are called {name}. Name them yourself with --set names=A,B,...")
    return Features(tuple(every[: len(observed)]), tuple(every[len(observed) :]))


def step_row(before: Floats, action: Any, extras: Sequence[float] = (), after: ArrayLike = ()) -> Floats:
    """One step's values, in the order of `Features.columns`."""
    return np.concatenate((before, action, extras, after), axis=None, dtype=np.float64)
