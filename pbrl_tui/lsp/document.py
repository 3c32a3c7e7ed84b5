"""An editor's buffer, as the checker sees it: its mistakes, and what its names mean."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from pbrl_dsl import Diagnostic, SourceError, Span
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.script.planner import is_script
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.parser import parse, split_statements
from pbrl_dsl.syntax.tokens import Token, tokenize
from pbrl_tui.experiments.check import VERBS, FeatureSource, examine_source

_REPLACEMENT = re.compile(r"Did you mean (.+)\?|Write (?:(\S+)|.* \((.)\)) instead\.")


class Symbol(NamedTuple):
    kind: Literal["feature", "variable", "function", "step", "setting", "value", "keyword"]
    meaning: str = ""
    definition: Span | None = None


class Document:
    def __init__(self, text: str, path: str, features: FeatureSource) -> None:
        self.text, self.path, self.lines = text, path, source_lines(text)
        self.is_script = False
        self.symbols: dict[str, Symbol] = {}
        """The names that the file defines, and the features of its environments."""
        self._parsed = False

        def noted(environment: Mapping[str, Any]) -> tuple[str, ...] | None:
            names = features(environment)
            self.symbols |= dict.fromkeys(names or (), Symbol("feature", f"A feature of {environment['id']}."))
            return names

        try:
            source = parse(text, path)
        except SourceError as refusal:
            self.diagnostics = refusal.diagnostics
            return
        findings = examine_source(source, noted)
        self.diagnostics = [each for report in findings.reports for each in self._placed(report)]
        self.is_script = is_script(source, VERBS)
        self.symbols |= _definitions(source.statements)
        self._parsed = True

    def token_at(self, line: int, column: int) -> Token | None:
        """The token that holds this column, or else one that ends just before it."""
        tokens = tokenize(self.lines[line - 1], line)
        touching = [each for each in tokens if each.span.column <= column <= each.span.end]
        return min(touching, key=lambda each: each.type != "NAME", default=None)

    def word_start(self, line: int, column: int) -> int | None:
        """The column where the name that is being typed here starts. None within a comment, a text or a number."""
        typed = self.lines[line - 1][: column - 1]
        last = [*tokenize(typed)][-1:]
        word = re.search(r"(?<![\w.])[\w.]*$", typed)
        if not word or word[0][:1].isdigit() or any(each.text[0] in '#"' and each.span.end == column for each in last):
            return None
        return word.start() + 1

    def before(self, line: int, column: int) -> list[Token]:
        """The tokens of the statement that is being written at this place, up to there."""
        if not self._parsed:
            return []
        *_, last = split_statements("\n".join([*self.lines[: line - 1], self.lines[line - 1][: column - 1]]))
        return [token for token in last if token.type != "COMMENT"]

    def fix(self, diagnostic: Diagnostic) -> tuple[Span, str] | None:
        """What to write where, if the diagnostic's hint says so."""
        if not (hint := _REPLACEMENT.fullmatch(diagnostic.hint)):
            return None
        new, (number, column, end) = hint[hint.lastindex or 0], diagnostic.span
        line = self.lines[number - 1]
        marked = line[column - 1 : end - 1]
        if hint[1]:  # the misspelt word may be only a part, as in next.sped or "{sed}"
            parts = {marked, marked.strip('"').rpartition("/")[2], *re.findall(r"\w+", marked)} - {new}
            old = next(iter(get_close_matches(new, sorted(parts), n=1, cutoff=0)), marked)
            column += marked.index(old)
            return Span(number, column, column + len(old)), new
        if new.isalpha():
            new = " " * line[: column - 1][-1:].isalnum() + new + " " * line[end - 1 : end].isalnum()
        return diagnostic.span, new

    def _placed(self, report: SourceError) -> list[Diagnostic]:
        """The mistakes of a rules file that a script reads are shown where the script names it."""
        if report.path == self.path:
            return report.diagnostics
        name = report.path.rpartition("/")[2]
        tokens = (token for number, line in enumerate(self.lines, 1) for token in tokenize(line, number))
        span = next((each.span for each in tokens if each.type == "STRING" and name in each.text), Span(1, 1, 1))
        return [
            each._replace(span=span, message=f"{name}:{each.span.line}: {each.message}", hint="")
            for each in report.diagnostics
        ]


def _definitions(statements: list[s.Statement]) -> Iterator[tuple[str, Symbol]]:
    for statement in statements:
        match statement:
            case s.Listing(keyword="features" | "names", words=words):
                yield from ((word.text, Symbol("feature", "A feature.", word.span)) for word in words)
            case s.Feature(name=name, value=value):
                yield name.text, Symbol("feature", f"feature {name} = {value}", name.span)
            case s.Let(name=name, value=value):
                yield name.text, Symbol("variable", f"let {name} = {value}", name.span)
            case s.Reward(name=s.Name() as name):
                yield name.text, Symbol("variable", f"reward {name}", name.span)
            case s.Sweep(axes=axes):
                yield from ((name.text, Symbol("variable", f"{name} in {values}", name.span)) for name, values in axes)
            case s.StepCall(name=s.Name() as name, call=s.Call(function=step) as call):
                yield name.text, Symbol("variable", f"{name} = {call}", name.span)
                for result in VERBS[step.text].results if step.text in VERBS else ():
                    yield f"{name}.{result}", Symbol("value", f"A result of {step}.", name.span)
        if isinstance(statement, s.Block):
            yield from _definitions(statement.body)
