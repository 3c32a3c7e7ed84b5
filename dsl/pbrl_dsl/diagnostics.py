"""Mistakes in a source file: as data, and as a report with carets."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Literal, NamedTuple

MAX_DIAGNOSTICS = 200
_SHOWN = 160  # characters of a long source line


class Span(NamedTuple):
    """Part of one line. Lines and columns count from 1, and `end` is the column after the last character."""

    line: int
    column: int
    end: int

    def to(self, last: "Span") -> "Span":
        return Span(self.line, self.column, last.end) if last.line == self.line else self


class Diagnostic(NamedTuple):
    """An error stops a file from being used. A warning marks something that works but cannot be meant."""

    code: str
    span: Span
    message: str
    hint: str = ""
    severity: Literal["error", "warning"] = "error"


class SourceError(ValueError):
    """A file cannot be used. As text, this is the whole report."""

    exit_status = 2

    def __init__(self, diagnostics: Sequence[Diagnostic], text: str, path: str) -> None:
        super().__init__(diagnostics, text, path)
        self.diagnostics, self.text, self.path = list(diagnostics), text, path

    def __str__(self) -> str:
        return render(self.diagnostics, self.text, self.path)


class RewardError(ArithmeticError):
    """A rule gave no finite reward for a step. `rule` and `row` count from 0."""

    exit_status = 1

    def __init__(self, message: str, rule: int, row: int) -> None:
        super().__init__(message, rule, row)
        self.message, self.rule, self.row = message, rule, row

    def __str__(self) -> str:
        return self.message


def source_lines(text: str) -> list[str]:
    """The lines of `text`, as an editor counts them."""
    return re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(set(diagnostics), key=lambda each: (each.span, each.code, each.message))[:MAX_DIAGNOSTICS]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint, if `word` is nearly one of `known`."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower()[:_SHOWN], spellings, n=1)
    return f"Did you mean {spellings[nearest[0]]}?" if nearest else ""


def render(diagnostics: Iterable[Diagnostic], text: str, path: str) -> str:
    """Each diagnostic as file:line:column, with its source line, a caret and its hint."""
    lines = source_lines(text)
    return "\n\n".join(_render(each, lines, path) for each in diagnostics)


def _render(diagnostic: Diagnostic, lines: list[str], path: str) -> str:
    number, column, end = diagnostic.span
    report = [f"{path}:{number}:{column}: {diagnostic.severity}: {diagnostic.message} [{diagnostic.code}]"]
    if line := lines[number - 1].rstrip():
        skipped = 0 if column < _SHOWN else column - _SHOWN // 2
        shown = printable(line[skipped : skipped + _SHOWN])
        before, marked = shown[: column - 1 - skipped], shown[column - 1 - skipped : end - 1 - skipped]
        report.append(f"  {number} | {shown}")
        report.append(f"  {' ' * len(str(number))} | {' ' * _width(before)}{'^' * max(_width(marked), 1)}")
    if diagnostic.hint:
        report.append(f"  hint: {diagnostic.hint}")
    return "\n".join(map(printable, report))


def printable(text: str) -> str:
    """`text`, character for character, with nothing that a terminal would obey but its newlines."""
    return "".join(each if each.isprintable() or each == "\n" else " " if each.isspace() else "\ufffd" for each in text)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))
