"""The Python interface, which commands and scripts call too. docs/python.md describes it.

Any setting may be given as a keyword, and `from` as `from_`.
"""

import json
import logging
import random
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, cast

import gymnasium
import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.engine.create import create
from pbrl_tui.engine.inputs import fit_data
from pbrl_tui.engine.results import Fitted, Result
from pbrl_tui.engine.runs import execute, launch, unfinished
from pbrl_tui.envs.code import name_of, program
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Coach, Collect, Environment, Evaluate, Fit, Settings, Teach, Train, declared, resolve
from pbrl_tui.store.export import constraints_at, load_rules
from pbrl_tui.store.ledger import code_at
from pbrl_tui.store.run import Run, is_run
from pbrl_tui.store.tables.columns import Table
from pbrl_tui.store.trust import load_learner, trusted_environment
from pbrl_tui.teachers.function import Judge

S = TypeVar("S", bound=Settings)
Folder = str | PathLike[str] | None
Env = str | PathLike[str] | Callable[..., gymnasium.Env[Any, Any]] | Environment
"""Whatever the commands take as ENV, or a factory."""
Attend = Callable[[Run], object]
"""Sees a new run through. Commands and scripts have their own ways."""


def fit(
    episodes: Table,
    labels: Table | Sequence[Table] = (),
    *,
    env: Env | None = None,
    horizon: int | str | None = None,
    out: Folder = None,
    attend: Attend = execute,
    **settings: Any,
) -> Fitted:
    """Learn rules from recorded episodes and labels: paths, DataFrames or dicts of columns. A list pools labels.

    A run needs no `labels`, since it has its own. With `out`, a run folder is kept there.
    `env` is the environment that made the episodes, for that run's video.
    """
    from pbrl_tui.reward import learners
    from pbrl_tui.reward.validation import learner_for

    earlier = Run(episodes) if isinstance(episodes, str | PathLike) and is_run(Path(episodes)) else None
    sources = list(labels) if isinstance(labels, list | tuple) else [cast(Table, labels)]
    if not (sources or earlier):
        raise InputError("fit needs labels as well as episodes.")
    environment = _environment(env, {}) if env else None
    horizons = environment.horizon if environment else None, declared(Environment)["horizon"].convert(horizon)
    with _settings(Fit, settings) as chosen, _caller_state():
        learner, given = load_learner(chosen.learner), load_rules(Path(chosen.rules)) if chosen.rules else None
        constraints = constraints_at(Path(chosen.rules)) if chosen.rules else None
        recording, found = fit_data(episodes, sources or [episodes], chosen, *horizons)
        steps, run, full_length = recording.steps(), None, recording.horizon
        if out is None:
            del recording  # it is as large as the steps
            source = environment or (earlier and earlier.environment)
            fitted = learners.fit(steps, found, chosen, constraints=constraints, learner=learner)
            text = fitted.text(env=source.id if source else given.env if given else None, horizon=full_length)
            rules, fidelity = Rules.parse(text), fitted.record.get("fidelity")
        else:
            with suppress(InputError):  # the new run would be trusted, so it takes only an environment that is
                environment = environment or (trusted_environment(earlier) if earlier else None)
            attend(run := create(chosen, environment, Path(out), described=recording, labels=found))
            rules, fidelity = Result(run).rules, Result(run).summary.get("fidelity")
    return Fitted(rules, fidelity, run, steps, found, _caller_state()(learner_for(chosen, constraints, (), learner)))


def teach(
    env: Env | None = None,
    *,
    teacher: str | Judge = "human",
    out: Folder = None,
    attend: Attend | None = None,
    **settings: Any,
) -> Result:
    """Learn rules from a teacher's choices between two clips, and train an agent on them.

    A `teacher` that is a function takes two clips, each a dict of arrays by feature, and returns the probability that
    the first is the better, or None if it cannot tell.
    """
    if callable(teacher):
        return _perform(Teach, env, out, attend, settings | {"teacher": "function"}, teacher)
    if teacher == "function":
        raise InputError("A function teacher is given from Python, as in pbrl_tui.teach(ENV, teacher=my_function).")
    return _perform(Teach, env, out, attend, settings | {"teacher": teacher})


def train(
    env: Env, reward: Rules | Folder = None, *, out: Folder = None, attend: Attend | None = None, **settings: Any
) -> Result:
    """Train an agent on rules, or on the environment's own reward."""
    return _perform(Train, env, out, attend, settings | {"reward": reward})


def coach(env: Env, *, out: Folder = None, attend: Attend | None = None, **settings: Any) -> Result:
    """Shape a policy live, by a teacher's cues of good and bad."""
    return _perform(Coach, env, out, attend, settings)


def collect(
    env: Env, policy: object = "random", *, out: Folder = None, attend: Attend | None = None, **settings: Any
) -> Result:
    """Record a policy's episodes, to be labelled later."""
    return _perform(Collect, env, out, attend, settings | {"policy": policy})


def evaluate(env: Env, agent: object, **settings: Any) -> dict[str, Any]:
    """A policy's mean `return`, `return_sd` and `length` over fresh episodes, and `success` where that is known."""
    from pbrl_tui.engine.evaluate import evaluate

    environment = _environment(env, settings)
    with _settings(Evaluate, settings | {"agent": agent}) as chosen, _caller_state():
        return evaluate(chosen, environment)


STEPS: dict[str, Callable[..., Result | Fitted]] = {
    "fit": fit,
    "teach": teach,
    "train": train,
    "coach": coach,
    "collect": collect,
}


def _perform(
    step: type[Settings],
    env: Env | None,
    out: Folder,
    attend: Attend | None,
    given: dict[str, Any],
    judge: Judge | None = None,
) -> Result:
    environment = None if env is None else _environment(env, given)
    with _settings(step, given) as settings, _caller_state(trains=not (attend or settings.offline)):
        run = create(settings, environment, None if out is None else Path(out))
        (attend or partial(_attend, judge=judge))(run)
    return Result(run)


def _attend(run: Run, judge: Judge | None) -> None:
    if run.settings.needs_person and sys.stdin.isatty() and sys.stdout.isatty():
        show(run, fork=True)
        return
    if run.settings.needs_person:
        command = f"pbrl open {shlex.quote(str(run.folder.absolute()))}"
        print(f"Waiting for you. In a terminal, run `{command}`.", file=sys.stderr, flush=True)
    if note := execute(run, judge=judge).get("note"):
        logging.getLogger(__name__).warning("%s: %s", run.folder, note)


def show(run: Run, *, fork: bool = False) -> None:
    """Give a run the screen, and an engine if it needs one. The person may leave before it has finished."""
    from pbrl_tui.tui import app

    if run.status().state != "finished":
        launch(run, fork=fork)
    app.show(run)
    if run.status().state == "failed":
        raise unfinished(run)


def _environment(env: Env, given: dict[str, Any]) -> Environment:
    """Its arguments, `env_args`, and its own settings are taken out of `given`."""
    if isinstance(env, Environment):
        return env
    own = {name: given.pop(name) for name in declared(Environment) if name in given}
    try:
        json.dumps(arguments := dict(given.pop("env_args", None) or {}))
    except (TypeError, ValueError) as error:
        raise InputError(f"env_args cannot be stored: {error}. Give a factory that passes them instead.") from None
    if isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv) or not (
        callable(env) or isinstance(env, str | PathLike)
    ):
        raise InputError(f"pbrl makes its own copies of an environment. Give a name or a factory, not {env!r}.")
    if callable(env):
        return replace(code_at(name_of(env)), args=arguments, **own)
    entry = spec.entry_point if (spec := gymnasium.registry.get(fspath(env))) else ""
    if callable(entry) or str(entry).startswith("__main__:"):  # no other process would know this id
        return Environment(id=f"{program().__name__}:{env}", args=arguments, **own)
    return Environment(id=fspath(env), args=arguments, **own)


@contextmanager
def _settings(step: type[S], given: Mapping[str, Any]) -> Iterator[S]:
    """Settings hold names, so rules are put in files for the while, and a learner or policy is named."""
    known, plain = declared(step), {name.removesuffix("_"): value for name, value in given.items()}
    with ExitStack() as stack:
        for name, value in plain.items():
            if name not in known or value is None or isinstance(value, str | PathLike):
                continue
            if isinstance(value, Rules):
                plain[name] = Path(stack.enter_context(TemporaryDirectory()), f"{name}.pbrl")
                plain[name].write_text(value.text, "utf-8")
            elif known[name].may_be_code:
                plain[name] = name_of(value)
        yield resolve(step, plain)


@contextmanager
def _caller_state(*, trains: bool = False) -> Iterator[None]:
    """Afterwards, put back the global random generators and torch's thread count, which training sets."""
    used = "torch" in sys.modules
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if used or trains:
            torch = import_module("torch")
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            stack.callback(torch.set_num_threads, torch.get_num_threads())
        if used:
            torch.set_num_threads(1)  # a forked worker would wait for ever on threads that it has not inherited
        yield
