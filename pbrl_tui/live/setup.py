"""Makes the run that a `LiveReward` records into, or checks that the one in its folder suits it."""

import json
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pbrl_tui.data.features import Features
from pbrl_tui.data.recording import Recording
from pbrl_tui.engine.create import create
from pbrl_tui.envs.load import Env, time_limit
from pbrl_tui.envs.names import name_features
from pbrl_tui.envs.spaces import Actions
from pbrl_tui.envs.task import DEFAULT_HORIZON
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment, Teach, declared, resolve, values
from pbrl_tui.store.run import Run, is_run

ENVIRONMENT_SETTINGS = ("names", "info", "horizon")
_OWN_AGENT = {"learning_rate", "width", "updates", "buffer", "evaluation", "device", "copies", "start", "from"}
_CREATION_SECONDS = 10.0


def resolve_settings(given: Mapping[str, object]) -> tuple[Teach, Environment]:
    """Teach's settings, and those that describe the environment, whose id is still empty."""
    if unused := sorted(_OWN_AGENT & given.keys()):
        raise InputError(f"{unused[0]} is a setting of pbrl's own agent. With LiveReward, the agent is your trainer's.")
    if callable(given.get("teacher")):
        raise InputError("LiveReward's engine is another process, which cannot call a function. Pass truth=RULES.")
    known = declared(Environment)
    described = {name: known[name].convert(given[name]) for name in ENVIRONMENT_SETTINGS if name in given}
    teach = {name: value for name, value in given.items() if name not in described}
    return resolve(Teach, teach | {"external": True}), Environment(id="", **described)


def prepare_run(env: Env, folder: Path, settings: Teach, environment: Environment, *, replay: bool) -> Features:
    """The run's features. Of many copies that race to make the run, one does, and the others wait for it."""
    features = name_features(env, environment.names, environment.info)
    horizon = environment.horizon or time_limit(env)
    named = _remakeable(env, replace(environment, horizon=horizon)) if replay else None
    give_up = time.monotonic() + _CREATION_SECONDS
    while True:
        try:
            if is_run(folder):
                run = Run(folder)
            else:
                run = create(settings, named, folder, described=Recording(features, horizon or DEFAULT_HORIZON, []))
                run.meta.fps = float(env.metadata.get("render_fps") or run.meta.fps)
                run.meta.actions = Actions.of(env.action_space)
            break
        except InputError:
            if not is_run(folder) or time.monotonic() > give_up:
                raise
            time.sleep(0.05)
    with closing(run.database):
        _check(run, settings, features)
    return run.features


def _remakeable(env: Env, environment: Environment) -> Environment | None:
    """How another process can make `env` again, where `gymnasium.make` made it from plain arguments.

    The user's wrappers are left out. A replay checks each step against the recording, and else gives way to plots.
    """
    if not (spec := env.unwrapped.spec):
        return None
    args = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    try:
        args = json.loads(json.dumps(args))
    except TypeError:
        return None
    kind = type(env.unwrapped)
    entry = spec.entry_point if isinstance(spec.entry_point, str) else f"{kind.__module__}:{kind.__name__}"
    if entry.startswith("__m"):  # __main__, or __mp_main__ in a subprocess: importing it could start training
        return None
    return replace(environment, id=spec.id if entry.startswith(("gymnasium.", "pbrl_tui.")) else entry, args=args)


def _check(run: Run, settings: Teach, features: Features) -> None:
    """Raise unless a trainer with these settings and features can go on in `run`."""
    stored, given = values(run.settings), values(settings)
    if not stored.get("external"):
        raise InputError(f"{run.folder} is a run that LiveReward did not make. Choose another folder.")
    if features.spelt(run.features.names) != run.features:
        raise InputError(
            f"This environment has the features {', '.join(features.names)}, but {run.folder} recorded "
            f"{', '.join(run.features.names)}. Choose another folder."
        )
    if (more := given["labels"] - stored["labels"]) > 0:
        raise InputError(
            f"{run.folder} takes {stored['labels']} labels. Add to them with `{run.reopen} --labels {more}`."
        )
    for name, setting in declared(Teach).items():
        # `pbrl open` may have raised the budget, and a file is known by the run's copy of it.
        if (
            name not in ("labels", "steps")
            and not setting.source
            and json.dumps(stored[name]) != json.dumps(given[name])
        ):
            raise InputError(
                f"{run.folder} was made with {name}={stored[name]!r}, not {given[name]!r}. "
                "Give the same settings to go on, or choose another folder."
            )
