"""The words and symbols of the language. Any line can be split into tokens: nothing here raises."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from pbrl_dsl.diagnostics import Span

RESERVED = frozenset({"and", "or", "not", "when", "otherwise", "next", "ended", "true", "false", "pi"})
"""Words that cannot name a feature. Every other keyword is one only where the grammar expects it."""

STATEMENTS = (
    *("pbrl", "env", "horizon", "revision", "features", "feature", "ignore", "reward", "pin", "when", "otherwise"),
    *("names", "info", "copies", "timeout", "let", "sweep", "export", "report", "expect"),
)
"""The words that begin a statement."""

INNER_KEYWORDS = ("in", "to", "pinned")
"""The words that are keywords only after a value."""

_WORD = r"[^\W\d]\w*"
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""(?P<NAME>{_WORD}(?:\.{_WORD})*)
    | (?P<NUMBER>\?|(?:{_DIGITS}(?:\.(?!\.)(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?)
    | (?P<STRING>"(?:[^"\\]|\\.)*+")
    | (?P<COMMENT>\#.*)
    | (?P<STRAY>&&|\|\||=>|=<|<>|===|//|".*)
    | (?P<SYMBOL>->|\+-|\*\*|\.\.|[<>=!]=|[-+*/%<>=,()\[\]{{}}])
    | (?P<OTHER>\S)""",
    re.VERBOSE,
)
_KINDS = {"NUMBER": "number", "STRING": "string", "COMMENT": "comment", "SYMBOL": "operator"}


class Token(NamedTuple):
    type: str
    text: str
    span: Span


def tokenize(line: str, number: int = 1) -> Iterator[Token]:
    for match in _TOKEN.finditer(line):
        yield Token(match.lastgroup or "", match[0], Span(number, match.start() + 1, match.end() + 1))


def is_name(text: str) -> bool:
    """Whether rules can use `text` as the name of a feature."""
    return bool(re.fullmatch(rf"{_WORD}(?:\.{_WORD})*", text)) and text.partition(".")[0] not in RESERVED


def quote(text: str) -> str:
    """`text` as a string literal. Braces are doubled, since "{name}" stands for a script's variable."""
    return json.dumps(text, ensure_ascii=not text.isprintable()).replace("{", "{{").replace("}", "}}")


def highlight(line: str) -> list[tuple[int, int, str]]:
    """Slices of `line`, each a keyword, function, name, number, string, operator, comment or error."""
    tokens = list(tokenize(line))
    slices: list[tuple[int, int, str]] = []
    for position, (type_, text, span) in enumerate(tokens):
        following = tokens[position + 1].text if position + 1 < len(tokens) else ""
        starts_statement = not position and text in STATEMENTS and following != "="
        before = tokens[position - 1]
        follows_value = position and (before.text == ")" or (before.type != "SYMBOL" and slices[-1][2] != "keyword"))
        if type_ != "NAME":
            kind = _KINDS.get(type_, "error")
        elif text in RESERVED or (text in INNER_KEYWORDS and follows_value) or starts_statement:
            kind = "keyword"
        else:
            kind = "function" if following == "(" else "name"
        slices.append((span.column - 1, span.end - 1, kind))
    return slices
