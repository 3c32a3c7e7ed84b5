"""From text to statements. Each statement is parsed alone, so that one pass finds every syntax error."""

import json
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from lark import Lark, Transformer, UnexpectedToken, v_args

from pbrl_dsl.diagnostics import MAX_DIAGNOSTICS, Diagnostic, SourceError, Span, source_lines
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.hints import explain
from pbrl_dsl.syntax.tokens import RESERVED, Token, tokenize

MAX_FILE_BYTES = 5 * 2**20
MAX_DEPTH = 100

_START = Span(1, 1, 1)
_TOO_LARGE = Diagnostic("too-large", _START, "this file is larger than 5 MB", "Is it really a .pbrl file?")
_OPERATOR_WORDS = RESERVED - {"next", "ended", "true", "false", "pi"}
_PREFIXES = ("-", "+", "not")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass
class ParsedFile:
    """A parsed file. Where `diagnostics` holds a syntax error, the tree holds a `Broken` statement."""

    text: str
    path: str
    statements: list[s.Statement] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def read_source(path: str | PathLike[str]) -> str:
    """The text of a .pbrl file, with its line endings as they are."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) <= MAX_FILE_BYTES:
            return content.decode("utf-8")
        problem = _TOO_LARGE
    except OSError as error:
        problem = Diagnostic("unreadable", _START, f"cannot read this file: {error.strerror}")
    except UnicodeDecodeError:
        problem = Diagnostic("unreadable", _START, "this file is not UTF-8 text", "Save it with the encoding UTF-8.")
    raise SourceError([problem], "", str(path))


def parse(text: str, path: str) -> ParsedFile:
    """Parse any text. Only a file beyond the limits of size and nesting raises `SourceError`."""
    if len(text) > MAX_FILE_BYTES:
        raise SourceError([_TOO_LARGE], "", path)
    source = ParsedFile(text, path)
    try:
        _nest(source)
    except SourceError as refusal:
        raise SourceError(refusal.diagnostics, text, path) from None
    return source


def split_statements(text: str) -> Iterator[list[Token]]:
    """The tokens of each statement, comments included, and none for a blank line.

    A statement ends with its line, unless the line breaks after an opening bracket or a comma within brackets, or
    before the closing bracket. A rule also goes on in each line that starts with + or -. The braces of a block end one.
    """
    tokens: list[Token] = []
    brackets: list[str] = []
    last, in_value = "", False
    lines = source_lines(text)
    for number, (line, term_follows) in enumerate(zip(lines, _terms_follow(lines), strict=True), 1):
        start = line.lstrip()[:1]
        goes_on = start in ("", "#", *brackets[-1:]) or (in_value and start in "+-")
        if brackets and last not in (",", *_CLOSERS) and not goes_on:
            yield tokens
            tokens, brackets = [], []
        complete, signs = False, 0
        for token in tokenize(line, number):
            if token.type != "COMMENT":
                opens_block = token.text == "{" and last not in ("=", ",", "(", "[")
                signs = signs + 1 if last in _PREFIXES and token.text in _PREFIXES else 0
                _limit_depth(max(signs, len(brackets) + (token.text in _CLOSERS and not opens_block)), token.span)
                last = token.text
                closes_block = last == "}" and "}" not in brackets
                if tokens and (complete or closes_block):
                    yield tokens
                    tokens, brackets = [], []
                complete = opens_block or closes_block
                in_value = last == "->" or (in_value and bool(tokens))
                if last in _CLOSERS and not complete:
                    brackets.append(_CLOSERS[last])
                elif brackets and last in _CLOSERS.values():
                    brackets.pop()
            tokens.append(token)
        in_value = in_value and bool(tokens)
        if complete or not (brackets or (in_value and term_follows)):
            yield tokens
            tokens, brackets = [], []
    if tokens:
        yield tokens


def _terms_follow(lines: list[str]) -> list[bool]:
    """For each line, whether the next one that holds any code starts with + or -."""
    follows = [False]
    for code in map(str.lstrip, reversed(lines[1:])):
        follows.append(follows[-1] if code[:1] in ("", "#") else code[0] in "+-" and code[:2] not in ("->", "+-"))
    return follows[::-1]


def _limit_depth(depth: int, span: Span) -> None:
    if depth > MAX_DEPTH:
        message = f"this is nested more than {MAX_DEPTH} deep"
        raise SourceError([Diagnostic("too-deep", span, message, "Name its inner parts with feature or let.")], "", "")


def _nest(source: ParsedFile) -> None:
    blocks: list[s.Block] = []
    for written in split_statements(source.text):
        if not (tokens := [token for token in written if token.type != "COMMENT"]):
            continue
        if len(source.diagnostics) >= MAX_DIAGNOSTICS:
            return
        if tokens[0].text == "}":
            if blocks:
                blocks.pop().closing = tokens[0].span
            else:
                source.diagnostics.append(Diagnostic("syntax", tokens[0].span, "this } closes nothing", "Remove it."))
            continue
        statement = _statement(tokens)
        body = blocks[-1].body if blocks else source.statements
        if isinstance(statement, Diagnostic):
            source.diagnostics.append(statement)
            body.append(s.Broken(tokens[0].span, tuple(token.text for token in tokens)))
            if (block := _intended_block(tokens)) is None:
                continue
            statement = block
        statement.comment = written[-1].text[1:].strip() if written[-1].type == "COMMENT" else ""
        if isinstance(statement, s.When):
            statement.continued = _is_continued(tokens)
            _attach_comments(statement, written)
        body.append(statement)
        if isinstance(statement, s.Block):
            blocks.append(statement)
            _limit_depth(len(blocks), statement.span)
    for block in blocks:
        source.diagnostics.append(Diagnostic("syntax", block.span, "this block is never closed", "End it with }."))


def _attach_comments(rule: s.When, tokens: list[Token]) -> None:
    """Give each comment that follows code to the last term that starts on or above its line."""
    starts = [addend.span.line for _, addend in s.addends(rule.value)]
    for before, token in pairwise(tokens):
        if token.type == "COMMENT" and token.span.line == before.span.line:
            rule.notes[max(bisect(starts, token.span.line) - 1, 0)].comment = token.text[1:].strip()


def _is_continued(tokens: list[Token]) -> bool:
    breaks = [(before.text, token.text) for before, token in pairwise(tokens) if token.span.line > before.span.line]
    return any(first in ("+", "-") and last not in (",", *_CLOSERS) for last, first in breaks)


def _intended_block(tokens: list[Token]) -> s.Block | None:
    """The block that a line with a syntax error was meant to open."""
    first, words = tokens[0], [token.text for token in tokens]
    if first.text not in ("reward", "sweep") and words[-1] != "{":
        return None
    if first.text == "sweep" or "in" in words:
        return s.Sweep(first.span, ())
    return None if "=" in words or words == ["{"] else s.Reward(first.span, None)


def _statement(tokens: list[Token]) -> s.Statement | Diagnostic:
    lark, terminals = _grammar()
    state = lark.parse_interactive("")
    end = Token("$END", "", Span(tokens[-1].span.line, tokens[-1].span.end, tokens[-1].span.end + 1))
    for position, token in enumerate([*tokens, end]):
        terminal = terminals.get(token.text)
        if terminal and token.type == "NAME" and token.text not in _OPERATOR_WORDS:
            is_assigned = position == 0 and len(tokens) > 1 and tokens[1].text == "="
            terminal = terminal if terminal in state.choices() and not is_assigned else None  # type: ignore[no-untyped-call]
        try:
            if token.type == "STRING":
                json.loads(token.text, strict=False)
            statement: s.Statement = state.feed_token(Token(terminal, *token[1:]) if terminal else token)  # type: ignore[arg-type]
        except UnexpectedToken:
            spelling = {name: text for text, name in terminals.items()}
            return explain([*tokens, end], position, {spelling.get(name, name) for name in state.accepts()})  # type: ignore[no-untyped-call]
        except json.JSONDecodeError:
            return Diagnostic("syntax", token.span, "this text has an unknown escape", r"Write \\ for a backslash.")
    return statement


def build_parser(*, strict: bool = False) -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", lexer="basic", keep_all_tokens=True, transformer=_Tree(), strict=strict)


@cache
def _grammar() -> tuple[Lark, dict[str, str]]:
    """The parser, and its name for each keyword and symbol."""
    lark = build_parser()
    return lark, {terminal.pattern.value: terminal.name for terminal in lark.terminals}


def _shallow(node: s.Expression) -> s.Expression:
    _limit_depth(node.depth, node.span)
    return node


def _chain(kind: type[s.Chain], parts: tuple[Any, ...]) -> s.Expression:
    operators = tuple(token.text for token in parts[1::2])
    return _shallow(kind(parts[0].span.to(parts[-1].span), operators, operands=parts[::2]))


def _listed(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(part for part in parts if not isinstance(part, Token))


@v_args(inline=True)
class _Tree(Transformer[Token, s.Statement]):
    """Builds the syntax tree as the parser reduces: a method for each name in grammar.lark."""

    def heading(self, keyword: Token, value: s.Expression) -> s.Statement:
        return s.Heading(keyword.span, keyword.text, value)

    def env(self, keyword: Token, id_: s.Name | s.Text, arguments: s.Items | None, folder: Any) -> s.Statement:
        return s.Env(keyword.span, id_, arguments.operands if arguments else (), folder)

    def listing(self, keyword: Token, words: tuple[s.Name | s.Text, ...]) -> s.Statement:
        return s.Listing(keyword.span, keyword.text, words)

    def feature(self, keyword: Token, name: s.Name, _: Token, value: s.Expression) -> s.Statement:
        return s.Feature(keyword.span, name, value)

    def reward(self, keyword: Token, name: s.Name | None, _: Token) -> s.Statement:
        return s.Reward(keyword.span, name)

    def when(self, pin: Token | None, keyword: Token, condition: s.Expression | None, *rest: Any) -> s.Statement:
        return s.When((pin or keyword).span.to(keyword.span), pin is not None, condition, *rest[-1])

    def otherwise(self, pin: Token | None, keyword: Token, *rest: Any) -> s.Statement:
        return self.when(pin, keyword, None, *rest)

    def let(self, keyword: Token, name: s.Name, _: Token, value: s.Expression) -> s.Statement:
        return s.Let(keyword.span, name, value)

    def named_step(self, name: s.Name, _: Token, call: s.Expression) -> s.Statement:
        return s.StepCall(name.span, name, call)

    def step(self, call: s.Call) -> s.Statement:
        return s.StepCall(call.function.span, None, call)

    def sweep(self, keyword: Token, *parts: Any) -> s.Statement:
        return s.Sweep(keyword.span, _listed(parts))

    def write(self, keyword: Token, source: s.Name, _: Token, path: s.Expression) -> s.Statement:
        return s.Write(keyword.span, keyword.text, source, path)

    def expect(self, keyword: Token, condition: s.Expression) -> s.Statement:
        return s.Expect(keyword.span, condition)

    def formula(
        self, first: s.Expression, note: s.Note | None = None, *rest: tuple[str, s.Expression, s.Note]
    ) -> tuple[s.Expression, tuple[s.Note, ...]]:
        addends = s.addends(first)
        notes = (*(s.Note() for _ in addends[1:]), note or s.Note(), *(each[2] for each in rest))
        return _shallow(s.joined([*addends, *(each[:2] for each in rest)])) if rest else first, notes

    def addend(self, sign: Token, value: s.Expression, note: s.Note | None) -> tuple[str, s.Expression, s.Note]:
        return sign.text, value, note or s.Note()

    def note(self, mark: Token, spread: s.Expression | None = None) -> s.Note:
        return s.Note(spread, pinned=mark.text == "pinned")

    def folder(self, _: Token, value: s.Expression) -> s.Expression:
        return value

    def axis(self, name: s.Name, _: Token, values: s.Expression) -> tuple[s.Name, s.Expression]:
        return name, values

    def words(self, *parts: Any) -> tuple[s.Name | s.Text, ...]:
        return _listed(parts)

    def through(self, *parts: Any) -> s.Expression:
        return _chain(s.Through, parts)

    def disjunction(self, *parts: Any) -> s.Expression:
        return _chain(s.Logic, parts)

    def comparison(self, *parts: Any) -> s.Expression:
        return _chain(s.Comparison, parts)

    def sum(self, *parts: Any) -> s.Expression:
        return _chain(s.Arithmetic, parts)

    def unary(self, operator: Token, operand: s.Expression) -> s.Expression:
        return _shallow(s.Unary(operator.span.to(operand.span), operator.text, operands=(operand,)))

    def group(self, opening: Token, inner: s.Expression, closing: Token) -> s.Expression:
        if not isinstance(inner, s.Name):
            inner.span = opening.span.to(closing.span)
        return inner

    def items(self, *parts: Any) -> s.Expression:
        return _shallow(s.Items(parts[0].span.to(parts[-1].span), operands=_listed(parts)))

    def table(self, *parts: Any) -> s.Expression:
        return _shallow(s.Table(parts[0].span.to(parts[-1].span), operands=_listed(parts)))

    def call(self, function: s.Name, arguments: s.Items) -> s.Expression:
        return s.Call(function.span.to(arguments.span), function, operands=arguments.operands)

    def keyword(self, name: s.Name | s.Text, _: Token, value: s.Expression) -> s.Expression:
        return s.Keyword(name.span, name.text, operands=(value,))

    def number(self, token: Token) -> s.Expression:
        return (s.Unknown if token.text == "?" else s.Number)(token.span, token.text)

    def text(self, token: Token) -> s.Expression:
        return s.Text(token.span, json.loads(token.text, strict=False))

    def name(self, token: Token) -> s.Expression:
        return s.Name(token.span, token.text)

    conjunction = disjunction
    product = power = sum
    arguments = items
