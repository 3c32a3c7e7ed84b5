"""`settings`: the reference to every setting, as Markdown. docs/settings.md is its output."""

from typing import Annotated

import typer

from pbrl_tui.errors import InputError, suggest
from pbrl_tui.settings import STEPS, Environment, Evaluate, Setting, Settings, declared

commands = typer.Typer()
SECTIONS: dict[str, type[Settings]] = {"environment": Environment, **STEPS, "evaluate": Evaluate}
_INTRODUCTION = """# Settings

Give a setting to a command as `--set NAME=VALUE`, or to a step of a script as `NAME = VALUE`. `pbrl settings` prints
this page, and `pbrl settings teach` one part of it.
"""


@commands.command()
def settings(step: Annotated[str | None, typer.Argument(metavar="[STEP]", help=", ".join(SECTIONS))] = None) -> None:
    """List every setting, with its default and limits."""
    if step and step not in SECTIONS:
        raise InputError(f"There is no step {step!r}.{suggest(step, SECTIONS)} Choose from {', '.join(SECTIONS)}.")
    print(_section(step) if step else "\n".join([_INTRODUCTION, *map(_section, SECTIONS)]), end="")


def _section(step: str) -> str:
    rows = [_row(setting) for setting in declared(SECTIONS[step]).values()]
    return "\n".join([f"## {step}", "", "| Setting | Default | Values | Meaning |", "|---|---|---|---|", *rows, ""])


def _row(setting: Setting) -> str:
    default = "" if setting.default in (None, ()) else str(setting.default).lower()
    values = ", ".join([*setting.choices, "a path"]) if setting.source else setting.limits
    return f"| `{setting.name}` | {default} | {values} | {setting.meaning} |"
