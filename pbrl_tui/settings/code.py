"""How a setting names the user's own code: `module:object` or `file.py:object`, after the folder to look in, if any."""

import re
from pathlib import Path

PROGRAM = "__program__"
"""Stands for the module of objects that a Python program hands over. Only its own process and its forks have them."""


def source_of(name: str) -> str:
    """The file or module that `file.py`, `file.py:object` or `module:object` imports. Any other name has none."""
    return name if name.endswith(".py") else name.rpartition(":")[0]


def is_code(name: str) -> bool:
    return bool(re.fullmatch(r".+:(?!\d)\w+", name)) and not Path(name).is_dir()


def in_program(name: str) -> bool:
    return source_of(name) == PROGRAM


def located(name: str) -> str:
    """`name` after its absolute folder, so that it means the same from anywhere."""
    return name if in_program(name) else str(Path(name).expanduser().resolve())
