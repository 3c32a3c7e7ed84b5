"""Versions of the language. Version 2 adds formulas over several lines, `+-` and `pinned` after a term, and `?`.

Each version includes those before it. A file states the lowest that can read it, so that older programs still can.
"""

from collections.abc import Iterator

from pbrl_dsl.diagnostics import Diagnostic, source_lines
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.parser import parse

VERSION = 2


def needed_version(statements: list[s.Statement]) -> int:
    for each in statements:
        if isinstance(each, s.Block) and needed_version(each.body) > 1:
            return 2
        if isinstance(each, s.When):
            unknown = any(isinstance(node, s.Unknown) for node in each.value.walk())
            marked = any(note.pinned or (note.spread and not s.is_plain_number(each.value)) for note in each.notes)
            if unknown or marked or each.continued:
                return 2
    return 1


def check_version(statements: list[s.Statement]) -> Iterator[Diagnostic]:
    for stated in _stated(statements):
        if str(stated) not in map(str, range(1, VERSION + 1)):
            hint = f"This program reads up to pbrl {VERSION}. A later version needs a later pbrl-tui."
            yield Diagnostic("version", stated.span, f"version {stated} of the language is unknown", hint)
        elif int(str(stated)) < (needed := needed_version(statements)):
            message = f"these formulas need version {needed} of the language"
            yield Diagnostic("version", stated.span, message, f"Write {needed} instead.", "warning")


def with_version(text: str) -> str:
    """`text`, whose `pbrl` line, if it has one, now states the version that it needs."""
    statements, lines = parse(text, "").statements, source_lines(text)
    for line, column, end in (stated.span for stated in _stated(statements)):
        lines[line - 1] = f"{lines[line - 1][: column - 1]}{needed_version(statements)}{lines[line - 1][end - 1 :]}"
    return "\n".join(lines)


def _stated(statements: list[s.Statement]) -> list[s.Expression]:
    return [each.value for each in statements if isinstance(each, s.Heading) and each.keyword == "pbrl"]
