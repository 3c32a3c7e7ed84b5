"""The `pbrl` command: parse, call, print. Results go to stdout and everything else to stderr."""

import atexit
import gc
import json
import os
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from pbrl_dsl import RewardError, SourceError
from pbrl_tui.cli import doctor, language, learn, play, reference, runs, tables, workbench
from pbrl_tui.cli.attend import has_terminal
from pbrl_tui.cli.streams import guarded_streams
from pbrl_tui.errors import InputError, PbrlError, RunError

_INTERRUPTED = 130

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _group in (learn, runs, play, language, tables, workbench, doctor, reference):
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
        from pbrl_tui.tui.app import choose

        problem = ""
        while words := choose(problem):
            try:
                raise typer.Exit(_dispatch(words))
            except InputError as error:
                problem = str(error)
    elif context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    # Our matrices are small: more threads only cost start-up time, and fight the screen for its core.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # spares the exit a last sweep over all of torch's objects
    with guarded_streams():
        try:
            status = _dispatch(sys.argv[1:])
            sys.stdout.flush()
        except (Exception, KeyboardInterrupt) as error:
            status = _fail(error)
    sys.exit(status)


def _dispatch(words: list[str]) -> int:
    """Carry out a command line and return its status, leaving every failure to the caller."""
    status: int = app(words, prog_name="pbrl", standalone_mode=False) or 0
    if status == _INTERRUPTED:  # which is what Typer makes of Ctrl-C
        raise KeyboardInterrupt
    return status


def _fail(error: BaseException) -> int:
    """Say why a command failed, as JSON too if that was asked for, and return its status."""
    message, status = _explain(error)
    with suppress(RunError):  # the output may be what failed
        if "--json" in sys.argv:
            print(json.dumps({"error": message, "status": status}))
        sys.stdout.flush()
    print(message if isinstance(error, SourceError) else f"error: {message}", file=sys.stderr)
    return status


def _explain(error: BaseException) -> tuple[str, int]:
    match error:
        case PbrlError() | SourceError() | RewardError():
            return str(error), error.exit_status
        case KeyboardInterrupt() | typer.Abort():
            return "Interrupted.", _INTERRUPTED
        case typer.TyperException():
            command = context.command_path if (context := getattr(error, "ctx", None)) else "pbrl"
            return f"{error.format_message()}\nSee `{command} --help`.", error.exit_code
        case OSError(strerror=str(cause), filename=file):
            return f"{file}: {cause}." if file else f"{cause}.", 1
        case OSError():
            return str(error) or type(error).__name__, 1
    traceback.print_exception(error)  # a fault in pbrl or in an environment, which its author will want to find
    return f"{type(error).__name__}: {error}", 1
