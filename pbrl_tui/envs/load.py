"""Finds the environment that a user names. This is the only place that imports a user's code."""

import importlib
import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from pbrl_tui.envs import headless, known, suites
from pbrl_tui.envs.faults import described
from pbrl_tui.envs.robots import simulation
from pbrl_tui.envs.spaces import Observations
from pbrl_tui.errors import InputError, suggest
from pbrl_tui.settings import Environment

Env = gymnasium.Env[Any, Any]


def locate(environment: Environment) -> Environment:
    """Spell `environment` out in full, so that it means the same from any folder: `pendulum` is `Pendulum-v1`."""
    headless.prepare()
    folder = Path(environment.folder).resolve()
    if known.suite(environment.id):
        return replace(environment, id=suites.locate(environment.id), folder=str(folder))
    source, name = _split(environment.id)
    if source.endswith(".py"):
        source = str((folder / Path(source).expanduser()).resolve())
    module = import_source(source, folder) if source else None
    if module and not name:
        name = _only_environment(module)
    if not (module and callable(getattr(module, name, None))):
        name = _registered(name, module)
    return replace(environment, id=f"{source}:{name}" if source else name, folder=str(folder))


def make(environment: Environment, *, render: bool = False) -> Env:
    """Make a located environment; with `render`, one that draws RGB frames if it can."""
    headless.prepare()
    source, name = _split(environment.id)
    factory = suites.factory(environment.id) if known.suite(environment.id) else None
    if source and not factory:
        factory = getattr(import_source(source, Path(environment.folder)), name, None)
    name = name if source else _registered(name, None)
    arguments = dict(environment.args)
    limit: dict[str, Any] = {"max_episode_steps": environment.horizon} if environment.horizon else {}
    try:
        if render and _takes_render_mode(factory or _entry_point(name)):
            arguments["render_mode"] = "rgb_array"
        if factory:
            env = factory(**arguments)
        else:
            env = gymnasium.make(name, **{"disable_env_checker": True} | arguments | limit)
    except (Exception, SystemExit) as error:
        unknown = [key for key in environment.args if f"argument '{key}'" in str(error)]
        fix = " For a time limit, use --set horizon=N." if "max_episode_steps" in unknown else ""
        fix = fix or " Check the environment's arguments." * bool(unknown)
        if isinstance(error, gymnasium.error.DependencyNotInstalled) and "mujoco" in str(error).lower():
            raise InputError(
                f"{environment.id} needs MuJoCo, which is not installed. {known.install('mujoco')}"
            ) from error
        raise InputError(f"{environment.id} could not be made: {described(error)}.{fix}") from error
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{environment.id} gave a {type(env).__name__}. It must return a gymnasium.Env.")
    if render and simulation(env):
        from pbrl_tui.envs.robots.rendering import SceneRendering

        return SceneRendering(env, observed=any(part.image for part in Observations.of(env.observation_space).parts))
    return env


def time_limit(env: Env) -> int | None:
    """The environment's own limit: from a TimeLimit wrapper, or from a `max_steps` such as MiniGrid's."""
    limit = env.get_wrapper_attr("_max_episode_steps") if env.has_wrapper_attr("_max_episode_steps") else None
    limit = limit or getattr(env.unwrapped, "max_steps", None)
    return int(limit) if isinstance(limit, int | float | np.number) and 1 <= limit < math.inf else None


def _split(name: str) -> tuple[str, str]:
    """The module or file, if any, and the name inside it, if any."""
    return (name, "") if name.endswith(".py") else name.rpartition(":")[::2]


def import_source(source: str, folder: Path) -> ModuleType:
    module, places = source, [folder, Path.cwd()]
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise InputError(f"There is no file {source}.")
        module, places = Path(source).stem, [Path(source).parent]
    sys.path.extend({str(place): None for place in places if str(place) not in sys.path})
    try:
        found = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        fix = ""
        if isinstance(error, ModuleNotFoundError):
            fix = " Install it beside pbrl, or run pbrl from the folder that holds it."
            fix = " Name a DMControl task as dmc:DOMAIN-TASK, such as dmc:walker-walk." if source == "dmc" else fix
        elif isinstance(error, SystemExit):
            fix = ' Move what it does as a program, such as parse_args(), under `if __name__ == "__main__":`.'
        raise InputError(f"{source} could not be imported: {described(error)}.{fix}") from error
    if source.endswith(".py") and Path(found.__file__ or "").resolve() != Path(source):
        raise InputError(f"{source} has the name of another module, {module}. Rename the file.")
    return found


def _only_environment(module: ModuleType) -> str:
    """What a bare file means: its `make_env`, else the one id that it registers, else its one environment class."""
    own = [each for each in vars(module).values() if inspect.isclass(each) and each.__module__ == module.__name__]
    classes = [each for each in own if issubclass(each, gymnasium.Env) and not issubclass(each, gymnasium.Wrapper)]
    ids = [
        spec.id
        for spec in gymnasium.registry.values()
        if id(spec.entry_point) in map(id, classes) or str(spec.entry_point).startswith(f"{module.__name__}:")
    ]
    found = ["make_env"] if hasattr(module, "make_env") else ids or [each.__name__ for each in classes]
    if len(found) != 1:
        holds = f"several environments ({', '.join(found)})" if found else "no gymnasium.Env class and no make_env()"
        raise InputError(f"{module.__file__} holds {holds}. Name a class or function: {module.__name__}.py:NAME.")
    return found[0]


def _registered(name: str, module: ModuleType | None) -> str:
    """The registered id that `name` means, whatever its letter case; with no version, the newest."""
    if name in gymnasium.registry:
        return name
    if not module and known.ROBOTICS.match(name):
        if not find_spec("gymnasium_robotics"):
            raise InputError(f"{name} needs gymnasium-robotics, which is not installed. {known.install('robotics')}")
        importlib.import_module("gymnasium_robotics")
    specs = sorted(gymnasium.registry.values(), key=lambda spec: spec.version or 0)
    ids = {spelling.lower(): spec.id for spec in specs for spelling in (spec.id, spec.id.rpartition("-v")[0])}
    if name and name.lower() in ids:
        return ids[name.lower()]
    hint = suggest(name, [*gymnasium.registry, *(vars(module) if module else ())])
    raise InputError(
        f"There is no environment called {name!r}{f' in {module.__name__}' if module else ''}.{hint} "
        "Give a Gymnasium id, module:Id (the module being the one that registers it), module:factory or a .py file."
    )


def _entry_point(name: str) -> Callable[..., Any]:
    entry = gymnasium.spec(name).entry_point
    return entry if callable(entry) else gymnasium.envs.registration.load_env_creator(str(entry))


def _takes_render_mode(factory: Callable[..., Any]) -> bool:
    metadata = getattr(factory, "metadata", None)
    if isinstance(metadata, dict) and "rgb_array" not in metadata.get("render_modes", ()):
        return False
    parameters = inspect.signature(factory).parameters.values()
    return any(each.name == "render_mode" or each.kind is each.VAR_KEYWORD for each in parameters)
