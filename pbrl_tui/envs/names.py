"""Names an environment's features."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium

from pbrl_tui.data.features import Features, identifier
from pbrl_tui.envs.known import inferred_names, is_maze, known_names
from pbrl_tui.envs.robots import simulation
from pbrl_tui.envs.spaces import Actions, Observations
from pbrl_tui.errors import InputError

_POINTS = re.compile(r"(desired_)?(.*goal|.*target|.*to_\w+)(_position)?")


def name_features(env: gymnasium.Env[Any, Any], names: Sequence[str] = (), info: Sequence[str] = ()) -> Features:
    """Name an environment's features: from `names`, its metadata, our table or its model, or else by position."""
    standard = env.spec.id if env.spec and type(env.unwrapped).__module__.startswith("gymnasium.") else ""
    metadata = known_names(standard) | env.metadata
    return name_spaces(
        env.observation_space, env.action_space, metadata, names, info, inferred_names(env) or _modelled(env)
    )


def name_spaces(
    observation_space: gymnasium.Space[Any],
    action_space: gymnasium.Space[Any],
    metadata: Mapping[str, Any],
    names: Sequence[str] = (),
    info: Sequence[str] = (),
    inferred: Mapping[str, Any] | None = None,
) -> Features:
    """`inferred` has the form of metadata. Each name that it gives keeps its positional name as an alias."""
    observations = Observations.of(observation_space)
    observed, acted = observations.names, Actions.of(action_space).names
    shapes = [tuple(part.shape) for part in observations.parts if not part.image]
    counts = len(observed), len(observed) + len(acted)
    if list(map(len, shapes)) == [2] and len(names) not in counts and len(names) == sum(shapes[0]):  # rows and columns
        names = _cells(names[: shapes[0][0]], names[shapes[0][0] :])
    if names and len(names) not in counts:
        raise InputError(
            f"names lists {len(names)} names, but the observation has {len(observed)} values "
            f"and the action {len(acted)}: give {len(observed)} or {len(observed) + len(acted)}."
        )
    declared = [*names, *_listed(metadata, len(observed), len(acted))[len(names) :]]
    plain = [identifier(str(name or default)) for name, default in zip(declared, [*observed, *acted], strict=True)]
    plain += [identifier(f"info_{key}") for key in info]
    for name, count in Counter(plain).items():
        if count > 1:
            raise InputError(f"Two features are called {name}. Name them yourself with --set names=A,B,...")
    every, inferred = list(plain), dict(inferred or {})
    if "observation_rows" in metadata or "observation_rows" in inferred:
        matrix = {**inferred, **metadata}
        inferred["observation_names"] = _cells(matrix["observation_rows"], matrix.get("observation_columns", ()))
    for place, guess in enumerate(_listed(inferred, len(observed), len(acted))):
        if guess and declared[place] == "" and identifier(guess) not in (*every, *plain):
            every[place] = identifier(guess)
    aliases = tuple((new, old) for new, old in zip(every, plain, strict=True) if new != old)
    return Features(tuple(every[: len(observed)]), tuple(every[len(observed) :]), aliases)


def _listed(metadata: Mapping[str, Any], observed: int, acted: int) -> list[str]:
    """A name for each feature; empty where the metadata has none, or the wrong number."""
    lists = (metadata.get("observation_names") or (), observed), (metadata.get("action_names") or (), acted)
    return [name for names, count in lists for name in (names if len(names) == count else [""] * count)]


def _cells(rows: Sequence[str], columns: Sequence[str]) -> list[str]:
    return [f"{row}_{column}" for row in rows for column in columns]


def _modelled(env: gymnasium.Env[Any, Any]) -> dict[str, list[str]]:
    """Names from a MuJoCo model. A goal that the model does not explain is named as a point."""
    if not (found := simulation(env)):
        return {}
    from pbrl_tui.envs.robots.names import action_names, observation_names

    observed, points = observation_names(found), []
    for part in Observations.of(env.observation_space).parts:
        point = _POINTS.fullmatch("_".join(map(str, part.path))) if tuple(part.shape) in ((2,), (3,)) else None
        stem = point and point[2].replace("achieved_goal", "achieved")
        points += [] if part.image else _cells([stem], "xyz"[: part.shape[0]]) if stem else [""] * len(part.names)
    if is_maze(env):
        goals = [name for name in points if name]
        points = goals + observed[len(goals) - len(points) :]
    elif len(observed) == len(points):
        points = [name or point for name, point in zip(observed, points, strict=True)]
    return {"observation_names": points, "action_names": action_names(found.model)}
