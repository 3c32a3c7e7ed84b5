"""Flags that several commands share. Their help comes from the settings."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment, Settings, declared, resolve

S = TypeVar("S", bound=Settings)

ENV = typer.Argument(metavar="ENV", help="A Gymnasium id such as pendulum, module:Id, module:factory or a .py file.")
Env = Annotated[str, ENV]
EnvArgs = Annotated[
    list[str] | None, typer.Option("--env-arg", metavar="NAME=VALUE", help="An argument for the environment.")
]
Sets = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Any other setting; see `pbrl settings`.")
]
Out = Annotated[Path | None, typer.Option(metavar="FOLDER", help="The run's folder.", show_default="new, under runs/")]
Json = Annotated[bool, typer.Option("--json", help="No screen; print one summary object.")]


def flag(step: type[Settings], name: str) -> Any:
    """The option --NAME for a setting. Annotate it as `str | None`: the setting does the converting and checking."""
    setting = declared(step)[name]
    metavar = "|".join([*setting.choices, *["module:Class"] * setting.code]) or (setting.source or "n").upper()
    default = False if setting.default is None else str(setting.default)
    return typer.Option(f"--{name.replace('_', '-')}", metavar=metavar, help=setting.meaning, show_default=default)


def assignments(texts: list[str] | None) -> dict[str, str]:
    """NAME=VALUE options, by name."""
    for text in texts or ():
        if "=" not in text:
            raise InputError(f"{text!r} should have the form NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts or ())}


def gather(step: type[S], flags: Mapping[str, object], sets: Mapping[str, str]) -> S:
    """A step's settings, from the flags that were given and from --set."""
    given = {name.rstrip("_"): value for name, value in flags.items() if value is not None}
    for name, value in sets.items():
        if given.setdefault(name.replace("-", "_"), value) != value:
            raise InputError(f"{name} is given twice, as --{name} and with --set. Keep one.")
    return resolve(step, given)


def environment(name: str, env_args: list[str] | None, sets: dict[str, str]) -> Environment:
    """The environment that the options describe. Its own settings are taken out of `sets`."""
    own: dict[str, Any] = {key: sets.pop(key) for key in declared(Environment) if key in sets}
    return Environment(id=name, args={key: _literal(text) for key, text in assignments(env_args).items()}, **own)


def _literal(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
