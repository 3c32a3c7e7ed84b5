"""The `pbrl` command: parse, call, print. Results go to stdout and everything else to stderr."""

import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from pbrl_dsl import RewardError, SourceError
from pbrl_tui.cli.attend import has_terminal
from pbrl_tui.errors import PbrlError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _name in ("learn", "runs", "language", "tables", "workbench", "doctor", "reference"):
    if find_spec(f"pbrl_tui.cli.{_name}"):
        app.add_typer(import_module(f"pbrl_tui.cli.{_name}").commands)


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
        from pbrl_tui.tui.app import show

        show(None)
    elif context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    # Our matrices are small: more threads only cost start-up time, and fight the screen for its core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="pbrl")
    except SourceError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except (PbrlError, RewardError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.freeze()  # spares the exit a last sweep over all of torch's objects
