"""`doctor`: checks the terminal, and an environment if one is named."""

import json
import os
import shutil
import subprocess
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

LEAST_SIZE = (80, 24)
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
    level = typer.style(f"{finding.level:8}", fg=_COLOURS[finding.level])
    typer.echo(f"{level}{finding.topic:15}" + f"\n{indent}".join(lines))


def _terminal() -> Iterator["Finding"]:
    from rich.console import Console

    from pbrl_tui.envs.doctor import Finding

    if not has_terminal():
        fix = "To teach or coach yourself, run pbrl in a terminal; over SSH, connect with `ssh -t`."
        yield Finding("note", "terminal", "there is none, so only simulated teachers can teach", fix)
        return
    columns, rows = os.get_terminal_size()
    if columns >= LEAST_SIZE[0] and rows >= LEAST_SIZE[1]:
        yield Finding("ok", "terminal", f"{columns}x{rows}")
    else:
        fix = "Enlarge the window, or shrink the font, to at least {}x{}.".format(*LEAST_SIZE)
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

    guessed = "so video is slower and the frame that a key answers is a guess"
    if "STY" in os.environ:
        yield Finding("note", "screen", f"GNU screen hides the terminal, {guessed}", "Use tmux, or no multiplexer.")
    elif "TMUX" in os.environ and _passthrough():
        yield Finding("ok", "tmux", "passthrough is on")
    elif "TMUX" in os.environ:
        fix = "Run `tmux set -g allow-passthrough on`, and add `set -g allow-passthrough on` to ~/.tmux.conf."
        yield Finding("note", "tmux", f"passthrough is off, {guessed}", fix)


def _passthrough() -> bool:
    """Before 3.3, tmux has no such option and always passes through."""
    ask = ["env", "tmux", "show-options", "-Apv", "allow-passthrough"]
    answer = subprocess.run(ask, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    return answer.stdout.strip() in ("on", "all") or "invalid option" in answer.stderr
