"""`teach`, `coach` and `train`: each is shorthand for a script of one step."""

from functools import partial
from typing import Annotated

import typer

from pbrl_tui.cli.attend import require_terminal, results_only, see_through
from pbrl_tui.cli.options import ENV, Env, EnvArgs, Json, Out, Sets, assignments, environment, flag, gather
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Coach, Settings, Teach, Train, values

commands = typer.Typer()


@commands.command()
def teach(
    context: typer.Context,
    env: Annotated[str | None, ENV] = None,
    labels: Annotated[str | None, flag(Teach, "labels")] = None,
    learner: Annotated[str | None, flag(Teach, "learner")] = None,
    teacher: Annotated[str | None, flag(Teach, "teacher")] = None,
    from_: Annotated[str | None, flag(Teach, "from")] = None,
    start: Annotated[str | None, flag(Teach, "start")] = None,
    steps: Annotated[str | None, flag(Teach, "steps")] = None,
    seed: Annotated[str | None, flag(Teach, "seed")] = None,
    env_args: EnvArgs = None,
    sets: Sets = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Choose the better of two clips; get reward rules and an agent trained on them."""
    if not (env or from_):
        raise InputError("Name an environment, as in `pbrl teach pendulum`, or recorded episodes with --from.")
    _start(Teach, **context.params)


@commands.command()
def coach(
    context: typer.Context,
    env: Env,
    cues: Annotated[str | None, flag(Coach, "cues")] = None,
    algo: Annotated[str | None, flag(Coach, "algo")] = None,
    teacher: Annotated[str | None, flag(Coach, "teacher")] = None,
    steps: Annotated[str | None, flag(Coach, "steps")] = None,
    seed: Annotated[str | None, flag(Coach, "seed")] = None,
    env_args: EnvArgs = None,
    sets: Sets = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Shape a policy live, by tapping + and - as it acts."""
    _start(Coach, **context.params)


@commands.command()
def train(
    context: typer.Context,
    env: Env,
    reward: Annotated[str | None, flag(Train, "reward")] = None,
    start: Annotated[str | None, flag(Train, "start")] = None,
    steps: Annotated[str | None, flag(Train, "steps")] = None,
    seed: Annotated[str | None, flag(Train, "seed")] = None,
    env_args: EnvArgs = None,
    sets: Sets = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train an agent on rules, or on the environment's own reward."""
    _start(Train, **context.params)


def _start(
    step: type[Settings], env: str, env_args: EnvArgs, sets: Sets, out: str, as_json: bool, **flags: str
) -> None:
    others = assignments(sets)
    where = environment(env, env_args, others) if env else None
    settings = gather(step, flags, others)

    from pbrl_tui import api
    from pbrl_tui.envs.probe import describe

    try:
        require_terminal(settings, screen=not as_json)
    except InputError:
        with results_only():
            _ = where and describe(where)  # a mistake in the environment's name comes first
        raise
    see_through(partial(api.STEPS[step.__name__.lower()], where, out=out, **values(settings)), as_json)
