"""Errors that a user can act on. Commands print them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class PbrlError(Exception):
    """Names its cause and, where there is one, the fix."""

    exit_status = 1


class RunError(PbrlError):
    """A run or an expectation failed."""


class InputError(PbrlError, ValueError):
    """A file, setting or environment cannot be used."""

    exit_status = 2


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, if `word` is nearly one of `known`."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]}?" if nearest else ""
