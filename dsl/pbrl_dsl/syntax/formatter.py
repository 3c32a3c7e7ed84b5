"""The one layout. Only white space changes, so comments and meaning stay as they were."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from pbrl_dsl.diagnostics import SourceError, in_order
from pbrl_dsl.syntax.parser import parse, split_statements
from pbrl_dsl.syntax.tokens import STATEMENTS, Token

_INDENT = "  "
_ALIGNED = 160  # a longer line does not push its neighbours' arrows and comments out
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")


@dataclass
class _Line:
    """`head` is what stands before the `->` of a rule or the `=` of a step, which neighbours line up."""

    depth: int
    head: str = ""
    code: str = ""
    comment: str = ""
    continues: bool = False
    """Whether it is a further line of a rule's value, which stands under the first."""
    gap: int = 0
    """The spaces before the comment on a block's first line, which has no neighbours to line up with."""


def format_source(text: str, path: str = "<rules>") -> str:
    """`text` in the standard layout. Raises `SourceError` if it has a syntax error."""
    if errors := parse(text, path).diagnostics:
        raise SourceError(in_order(errors), text, path)
    return laid_out(text)


def laid_out(text: str) -> str:
    """The same for text that is known to parse."""
    lines = list(_lines(text))
    paragraphs = [
        list(group) for filled, group in groupby(lines, lambda line: bool(line.code or line.comment)) if filled
    ]
    written: list[str] = []
    for previous, paragraph in pairwise([[], *paragraphs]):
        if previous and not previous[-1].code.endswith("{") and paragraph[0].code != "}":
            written.append("")
        for _, neighbours in groupby(paragraph, lambda line: line.depth):
            written += _align(list(neighbours))
    return "".join(line + "\n" for line in written)


def _lines(text: str) -> Iterator[_Line]:
    depth = 0
    for statement in split_statements(text):
        if not statement:
            yield _Line(depth)
        code = [token for token in statement if token.type != "COMMENT"]
        is_step = [token.text for token in code[1:2]] == ["="]
        keywords = _keywords(code) if not is_step else set()
        outer, position = depth, 0
        for _, group in groupby(statement, lambda token: token.span.line):
            tokens = list(group)
            line = _Line(depth - (tokens[0].text in _CLOSING), continues=position > 0 and depth == outer)
            for token in tokens:
                if token.type == "COMMENT":
                    line.comment = token.text.rstrip()
                    if line.code.endswith("{") and not is_step:
                        line.gap = token.span.column - code[position - 1].span.end
                    break
                if token.text == "->" or (is_step and position == 1):
                    line.head, line.code = line.code, ""
                elif line.code and _spaced(code, position, keywords):
                    line.code += " "
                line.code += token.text
                depth += (token.text in _OPENING) - (token.text in _CLOSING)
                position += 1
            yield line


def _keywords(statement: list[Token]) -> set[Token]:
    """The tokens that are words of the grammar, not names, and the brace that opens a block."""
    found = {token for token in statement if token.text in ("and", "or", "not", "when", "otherwise")}
    if statement and statement[0].text in STATEMENTS:
        found.add(statement[0])
        if statement[0].text in ("export", "report"):
            found.add(statement[2])
        for before, token in pairwise(statement[1:]):
            if token.text == "in" and (before.type in ("NAME", "STRING") or before.text == ")") and before not in found:
                found.add(token)
    return found


def _spaced(tokens: list[Token], position: int, keywords: set[Token]) -> bool:
    def ends_value(token: Token) -> bool:
        return token.text in _CLOSING or (token.type != "SYMBOL" and token not in keywords)

    before, token = tokens[position - 1], tokens[position]
    if before.text in _OPENING or token.text in (*_CLOSING, ","):
        return False
    if ".." in (before.text, token.text):
        return before.text.endswith(".") and before.type == "NUMBER"  # the point of `1.` must not join the two
    if token.text == "(" and ends_value(before):
        return False
    if before.text in ("-", "+") and (position == 1 or not ends_value(tokens[position - 2])):
        return token.text in ("-", "+")  # `+-` is another token
    return True


def _align(lines: list[_Line]) -> Iterator[str]:
    heads = {
        mark: max((len(line.head) for line in lines if line.code[:1] == mark and len(line.head) <= _ALIGNED), default=0)
        for mark in "-="
    }
    codes = [f"{line.head:{heads[line.code[0]]}} {line.code}" if line.head else line.code for line in lines]
    codes = [" " * (heads["-"] + len(" -> ")) * line.continues + code for code, line in zip(codes, lines, strict=True)]
    commented = [len(code) for code, line in zip(codes, lines, strict=True) if line.code and line.comment]
    width = max((length for length in commented if length <= _ALIGNED), default=0)
    for code, line in zip(codes, lines, strict=True):
        if line.code and line.comment:
            code = f"{code:{width}}  ".ljust(len(code) + line.gap)
        yield _INDENT * line.depth + code + line.comment
