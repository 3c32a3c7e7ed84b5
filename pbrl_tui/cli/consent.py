"""Settles which environment a run may use: one that the user names, one that they trust, or one that they agree to."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from pbrl_tui.cli.attend import results_only
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment

if TYPE_CHECKING:
    from pbrl_tui.store.run import Run

ENV_ANEW = typer.Option("--env", metavar="ENV", help="Name the run's environment anew, and agree to run its code.")


def settle_environment(run: "Run", name: str | None = None, *, ask: bool = True) -> Environment | None:
    """The environment that the run may use from now on. With none, the reason is printed, and the run opens without."""
    from pbrl_tui.store.trust import Untrusted, agree, trusted_environment

    if name:
        return agree(run, _named(run, name))
    if run.environment is None:
        return None
    try:
        return trusted_environment(run)
    except InputError as error:
        if isinstance(error, Untrusted) and ask and sys.stdin.isatty() and sys.stderr.isatty():
            return agree(run, error.environment) if _agrees(error.environment) else None
        print(error, file=sys.stderr)
        return None


def store_environment(run: "Run", environment: Environment) -> None:
    """Make the run, and the script that repeats it, name `environment`."""
    from pbrl_tui.engine.script_text import experiment_text
    from pbrl_tui.store.files import write_text

    if environment != run.environment:
        with run.database.transaction():
            run.set_environment(environment)
            write_text(run.script, experiment_text(run.settings, environment))


def _agrees(environment: Environment) -> bool:
    print(
        "This run was made by someone else, or has been copied or changed. Its environment is Python code, "
        "which can do all that you can:",
        f"  code       {environment.id!r}",
        f"  folder     {environment.folder!r}",
        *([f"  arguments  {environment.args!r}"] if environment.args else []),
        "Without it the run opens with plots in place of video, and does not train.",
        sep="\n",
        file=sys.stderr,
    )
    return typer.confirm("Run this code?", err=True)


def _named(run: "Run", name: str) -> Environment:
    """The environment called `name`, with the run's arguments and settings, once it is known to suit the run."""
    from pbrl_tui.engine.session import check_spaces
    from pbrl_tui.envs.probe import describe

    with results_only():
        task = describe(replace(run.environment or Environment(id=name), id=name, folder="."))
    if task.features.spelt(run.features.names) != run.features:
        raise InputError(
            f"{task.id} has the features {', '.join(task.features.names)}, but this run recorded "
            f"{', '.join(run.features.names)}. Name the environment that made it."
        )
    check_spaces(task, run)
    return task.environment
