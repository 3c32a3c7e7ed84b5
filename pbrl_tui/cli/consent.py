"""Settles which code a run may use: what the user names, what they trust, or what they agree to."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from pbrl_tui.cli.attend import results_only
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment, named_code

if TYPE_CHECKING:
    from pbrl_tui.store.run import Run

ENV_ANEW = typer.Option("--env", metavar="ENV", help="Name the run's environment anew, and agree to run its code.")


def settle_environment(run: "Run", name: str | None = None, *, ask: bool = True) -> Environment | None:
    """The environment that the run may use from now on. With none, the reason is printed, and the run opens without."""
    from pbrl_tui.store.trust import agree, trusted_environment

    if name:
        return agree(run, _named(run, name))
    if run.environment is None:
        return None
    try:
        return trusted_environment(run)
    except InputError as error:
        without = "opens with plots in place of video, and does not train"
        return agree(run, code) if (code := _agreed(error, "environment", without, ask=ask)) else None


def settle_code(run: "Run", anew: dict[str, str | None], *, ask: bool = True) -> bool:
    """The same for the user's own learner and policy, which `anew` may name again. False if one is unusable."""
    from pbrl_tui.engine.create import rename_code
    from pbrl_tui.store.ledger import trust
    from pbrl_tui.store.trust import trusted_code

    rename_code(run, {setting: name for setting, name in anew.items() if name})
    usable = True
    for setting in named_code(run.settings):
        try:
            trusted_code(run, setting)
        except InputError as error:
            role, without = ("learner", "is not refitted") if setting == "learner" else ("policy", "does not train")
            if code := _agreed(error, role, without, ask=ask):
                trust(code)
            else:
                usable = False
    return usable


def store_environment(run: "Run", environment: Environment) -> None:
    """Make the run, and the script that repeats it, name `environment`."""
    from pbrl_tui.engine.script_text import experiment_text
    from pbrl_tui.store.files import write_text

    if environment != run.environment:
        with run.database.transaction():
            run.set_environment(environment)
            write_text(run.script, experiment_text(run.settings, environment))


def _agreed(error: InputError, role: str, without: str, *, ask: bool) -> Environment | None:
    """The code that was refused, if the user can be asked and agrees to it."""
    from pbrl_tui.store.trust import Untrusted

    if not (isinstance(error, Untrusted) and ask and sys.stdin.isatty() and sys.stderr.isatty()):
        print(error, file=sys.stderr)
        return None
    print(
        f"This run was made by someone else, or has been copied or changed. Its {role} is Python code, "
        "which can do all that you can:",
        f"  code       {error.code.id!r}",
        f"  folder     {error.code.folder!r}",
        *([f"  arguments  {error.code.args!r}"] if error.code.args else []),
        f"Without it the run {without}.",
        sep="\n",
        file=sys.stderr,
    )
    return error.code if typer.confirm("Run this code?", err=True) else None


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
