"""MuJoCo environments: their features' names and their pictures, both taken from the model."""

import sys
from typing import Any, NamedTuple

import gymnasium


class Simulation(NamedTuple):
    env: gymnasium.Env[Any, Any]
    """The unwrapped environment that holds the simulation. A maze keeps its robot's inside its own."""
    model: Any
    data: Any


def simulation(env: gymnasium.Env[Any, Any]) -> Simulation | None:
    """The MuJoCo simulation behind `env`, if there is one. This imports nothing, so MuJoCo need not be installed."""
    if mujoco := sys.modules.get("mujoco"):
        inner = [each.unwrapped for each in vars(env.unwrapped).values() if isinstance(each, gymnasium.Env)]
        for holder in (*inner, env.unwrapped):
            for each in vars(holder).values():
                if isinstance(each, mujoco.MjData):
                    return Simulation(holder, each.model, each)
    return None
