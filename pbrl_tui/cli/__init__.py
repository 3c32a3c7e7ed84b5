"""The `pbrl` command: parse, call, print. Results go to stdout and everything else to stderr."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from pbrl_dsl import RewardError, SourceError
from pbrl_tui.cli import doctor, language, learn, reference, runs, tables, workbench
from pbrl_tui.cli.attend import has_terminal
from pbrl_tui.errors import InputError, PbrlError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _group in (learn, runs, language, tables, workbench, doctor, reference):
    app.add_typer(_group.commands)


@app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
def home(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Teach an agent from your terminal. With no command, this opens the home screen."""
    if version:
        from importlib import metadata

        print(f"pbrl {metadata.version('pbrl-tui')}")
        raise typer.Exit
    if context.invoked_subcommand is None and has_terminal():
        from pbrl_tui.tui.home import choose

        problem = ""
        while words := choose(problem):
            try:
                app(words, prog_name="pbrl")  # this exits, unless the choice cannot be used
            except InputError as error:
                problem = str(error)
    elif context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    # Our matrices are small: more threads only cost start-up time, and fight the screen for its core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # spares the exit a last sweep over all of torch's objects
    try:
        app(prog_name="pbrl")
    except SourceError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except (PbrlError, RewardError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
