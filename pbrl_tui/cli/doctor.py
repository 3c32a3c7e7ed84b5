"""`doctor`: checks the terminal, and an environment if one is named."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from pbrl_tui.cli.attend import has_terminal, results_only
from pbrl_tui.cli.options import ENV, EnvArgs, Sets, assignments, environment
from pbrl_tui.errors import InputError

if TYPE_CHECKING:
    from pbrl_tui.envs.doctor import Finding

commands = typer.Typer()

MIN_SIZE = (80, 24)
_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


@commands.command()
def doctor(
    env: Annotated[str | None, ENV] = None,
    env_args: EnvArgs = None,
    sets: Sets = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as one object.")] = False,
) -> None:
    """Check the terminal and an environment, with a fix for each finding."""
    others = assignments(sets)
    where = environment(env, env_args, others) if env else None
    if others or (env_args and not env):
        raise InputError("doctor takes --env-arg, and --set horizon, names or info, after an environment's name.")

    from pbrl_tui.envs.doctor import examine

    findings = list(_terminal())
    if where:
        with results_only():
            findings += examine(where)
    if as_json:
        print(json.dumps({"findings": [finding._asdict() for finding in findings]}))
    else:
        for finding in findings:
            _show(finding)
    raise typer.Exit(any(finding.level == "problem" for finding in findings))


def _show(finding: "Finding") -> None:
    indent = " " * 23
    width = max(shutil.get_terminal_size((10_000, 0)).columns - len(indent), 30)
    lines = textwrap.wrap(finding.text, width) + textwrap.wrap(finding.fix and f"Fix: {finding.fix}", width)
    # Colour has to go round the guard on sys.stdout, so only our own word does.
    terminal = sys.__stdout__ if sys.stdout.isatty() else sys.stdout
    typer.secho(f"{finding.level:8}", terminal, nl=False, fg=_COLOURS[finding.level])
    print(f"{finding.topic:15}" + f"\n{indent}".join(lines))


def _terminal() -> Iterator["Finding"]:
    from rich.console import Console

    from pbrl_tui.envs.doctor import Finding
    from pbrl_tui.tui.terminal.multiplexer import obstacles

    if not has_terminal():
        fix = "To teach or coach yourself, run pbrl in a terminal; over SSH, connect with `ssh -t`."
        yield Finding("note", "terminal", "there is none, so only simulated teachers can teach", fix)
        return
    columns, rows = os.get_terminal_size()
    if columns >= MIN_SIZE[0] and rows >= MIN_SIZE[1]:
        yield Finding("ok", "terminal", f"{columns}x{rows}")
    else:
        fix = "Enlarge the window, or shrink the font, to at least {}x{}.".format(*MIN_SIZE)
        yield Finding("problem", "terminal", f"{columns}x{rows} is too small", fix)

    console = Console()
    if console.no_color:
        yield Finding("note", "colours", "NO_COLOR is set", "For video in colour, run `unset NO_COLOR`.")
    elif console.color_system in ("256", "truecolor"):
        yield Finding("ok", "colours", "256" if console.color_system == "256" else "24-bit")
    else:
        fix = "If the terminal has 256, as nearly all do, run `export TERM=xterm-256color`."
        yield Finding("note", "colours", f"TERM={os.environ.get('TERM', '')} promises 16 at most", fix)
    if not sys.stdout.encoding.lower().startswith("utf"):
        yield Finding("note", "encoding", f"{sys.stdout.encoding} has no block glyphs", "Run `export LC_ALL=C.UTF-8`.")

    found = obstacles()
    for each in found:
        yield Finding("note" if each.hides_terminal else "problem", each.topic, each.problem, each.fix)
    if "TMUX" in os.environ and not found:
        yield Finding("ok", "tmux", "passthrough is on")
