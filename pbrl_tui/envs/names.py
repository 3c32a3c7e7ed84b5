"""Names an environment's features."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium

from pbrl_tui.data.features import Features, identifier
from pbrl_tui.envs.known import known_names
from pbrl_tui.envs.spaces import Actions, Observations
from pbrl_tui.errors import InputError


def name_features(env: gymnasium.Env[Any, Any], names: Sequence[str] = (), info: Sequence[str] = ()) -> Features:
    """Name an environment's features: from `names`, else its metadata, else our table, else by position."""
    standard = env.spec.id if env.spec and type(env.unwrapped).__module__.startswith("gymnasium.") else ""
    metadata = known_names(standard) | env.metadata
    return name_spaces(env.observation_space, env.action_space, metadata, names, info)


def name_spaces(
    observation_space: gymnasium.Space[Any],
    action_space: gymnasium.Space[Any],
    metadata: Mapping[str, Any],
    names: Sequence[str] = (),
    info: Sequence[str] = (),
) -> Features:
    observed = _listed(metadata.get("observation_names"), Observations.of(observation_space).names)
    acted = _listed(metadata.get("action_names"), Actions.of(action_space).names)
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


def _listed(names: Sequence[str] | None, default: Sequence[str]) -> list[str]:
    return list(names if names and len(names) == len(default) else default)
