"""The names by which rules speak of a step."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from pbrl_dsl import RESERVED
from pbrl_tui.envs.spaces import Actions, Floats, Observations
from pbrl_tui.errors import InputError

TABLE_COLUMNS = frozenset({"episode", "step", "reward", "terminated", "truncated", "horizon", "ended"})

_LANDER = "x y vx vy angle spin left_leg right_leg"
_KNOWN = {
    "Acrobot": ("cos_theta1 sin_theta1 cos_theta2 sin_theta2 theta1_dot theta2_dot", ""),
    "Blackjack": ("player_sum dealer_card usable_ace", ""),
    "CartPole": ("x x_dot theta theta_dot", ""),
    "CliffWalking": ("cell", ""),
    "FrozenLake": ("cell", ""),
    "LunarLander": (_LANDER, "main_engine side_engine"),
    "LunarLanderContinuous": (_LANDER, "main_engine side_engine"),
    "MountainCar": ("position velocity", ""),
    "MountainCarContinuous": ("position velocity", "force"),
    "Pendulum": ("cos_theta sin_theta theta_dot", "torque"),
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
        letters = "".join(_spelt(letter) for letter in unicodedata.normalize("NFKD", name))
        name = re.sub(r"[^a-z0-9]+", "_", letters.lower()).strip("_")
    return f"obs_{name}" if name in RESERVED or name in TABLE_COLUMNS or not name.isidentifier() else name


def _spelt(letter: str) -> str:
    if letter.isascii() or not letter.isalpha():
        return "" if unicodedata.combining(letter) else letter
    return f"_{unicodedata.name(letter, '').rpartition(' ')[2]}_"  # θ is GREEK SMALL LETTER THETA


def name_features(env: gymnasium.Env[Any, Any], names: Sequence[str] = (), info: Sequence[str] = ()) -> Features:
    """Name an environment's features: from `names`, else its metadata, else our table, else by position."""
    observed, acted = Observations.of(env.observation_space).names, Actions.of(env.action_space).names
    ours = type(env.unwrapped).__module__.startswith("gymnasium.") and env.spec is not None
    known = _KNOWN.get(env.spec.name, ("", "")) if ours and env.spec else ("", "")
    for default, key, listed in zip((observed, acted), ("observation_names", "action_names"), known, strict=True):
        better = env.metadata.get(key) or listed.split()
        if len(better) == len(default):
            default[:] = better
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


def step_row(before: Floats, action: Any, extras: Sequence[float], after: Floats) -> Floats:
    """One step's values, in the order of `Features.columns`."""
    return np.concatenate((before, action, extras, after), axis=None, dtype=np.float64)
