"""The part of a rules file that outlasts a refit: a person's pins, form, features, ignores and comments."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from pbrl_dsl import Rule, Rules, Term, with_version
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.syntax.formatter import laid_out
from pbrl_dsl.syntax.nodes import Expression
from pbrl_dsl.syntax.parser import split_statements
from pbrl_dsl.syntax.tokens import Token
from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward.editing.terms import features_of, parse_rules, pinned_terms, substituted

_SHARE = r"(\d+|under 1)%( of steps, \d+ labels?| of the variation)?"
_BY_LEARNER = re.compile(rf"^(# )?({_SHARE}([;,] {_SHARE})?|learnt afresh at each fit)\s*(?=#|$)")


class Comment(NamedTuple):
    text: str
    anchor: str
    """The statement that it belongs to."""
    inline: bool
    """Whether it follows that statement on its line, or else stands above it."""


class Statement(NamedTuple):
    anchor: str
    """A rule's condition, with a further term's features; `feature NAME`; `ignore NAME`; or else the first word."""
    code: str


@dataclass(frozen=True)
class Constraints:
    name: str = "learnt"
    """Of the reward block."""
    features: Mapping[str, str] = field(default_factory=dict)
    """Each `feature` statement as it was typed, by name."""
    ignored: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    comments: tuple[Comment, ...] = ()
    learnt: tuple[str, ...] = ()
    """Those of the `features` that the learner defined."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """For the condition of each pin that was made by changing or deleting a rule, the condition of that rule."""
    terms: tuple[str, ...] = ()
    """Each pinned term, as a rule with that term alone: `otherwise -> 2 * x pinned`."""
    form: tuple[str, ...] = ()
    """The unpinned rules as the person wrote them, if they left weights to the labels with `?`."""

    @classmethod
    def of(cls, rules: Rules) -> Self:
        """The constraints in a file. Every feature in it counts as the person's."""
        statements, comments = split(rules)
        code = dict(statements)
        features = {name: code[f"feature {name}"] for name in rules.derived}
        pins = tuple(written(rule) for rule in rules.rules if rule.pinned)
        others = [rule for rule in rules.rules if not rule.pinned]
        form = tuple(written(_as_form(rule)) for rule in others) if rules.has_unknowns else ()
        form = () if form == ("otherwise -> ?",) else form  # which leaves the shape to the learner too
        return cls(rules.name, features, rules.ignored, pins, tuple(comments), terms=pinned_terms(others), form=form)

    @property
    def complete(self) -> bool:
        """Whether `otherwise` is pinned, which leaves nothing to learn."""
        return any(pin.startswith("pin otherwise") for pin in self.pins)

    @cached_property
    def rules(self) -> Rules:
        """The constraints alone as a reward, which pays 0 wherever no pin decides."""
        return Rules.parse(self.layout([], [Statement("otherwise", "otherwise -> 0")]), "<constraints>")

    @cached_property
    def form_rules(self) -> Rules:
        """The pins and then the `form`, for fitting."""
        return Rules.parse(self.layout([], [Statement("", rule) for rule in self.form]), "<form>")

    @property
    def parsed_terms(self) -> list[Term]:
        return [rule.terms[0] for rule in parse_rules(*self.terms)]

    def with_learnt(self, formulas: Mapping[str, str]) -> Self:
        """With these features of the learner's, given as formulas by name."""
        features = {name: f"feature {name} = {formula}" for name, formula in formulas.items()}
        return replace(self, features={**self.features, **features}, learnt=(*self.learnt, *features))

    def without_learnt(self) -> Self:
        """Without the learner's features, except those that a constraint of the person's reads."""
        kept = {
            *self.features.keys() - self.learnt,
            *self.ignored,
            *mentioned(parse_rules(*self.pins, *self.terms, *self.form)),
        }
        for name, formula in reversed(self.rules.derived.items()):
            kept.update(reads(formula) if name in kept else ())
        features = {name: code for name, code in self.features.items() if name in kept}
        return replace(self, features=features, learnt=tuple(name for name in self.learnt if name in kept))

    def text(self, header: Iterable[Statement], learnt_rules: Sequence[Statement]) -> str:
        """The rules file of a fit, with the pinned terms in place of the learner's."""
        if self.terms or self.comments:
            rules = parse_rules(*(each.code for each in learnt_rules))
            rules = substituted(rules, parse_rules(*self.terms), same_conditions=bool(self.form))
            learnt_rules = [line for rule in rules for line in lines_of(rule, rule.text)]
        return self.layout(header, learnt_rules)

    def layout(self, header: Iterable[Statement], learnt_rules: Sequence[Statement]) -> str:
        """A formatted rules file, with the pins first. A comment whose statement has gone ends the block."""
        statements = [
            *header,
            None,
            *(Statement(f"feature {name}", code) for name, code in self.features.items()),
            *(Statement(f"ignore {name}", f"ignore {name}") for name in self.ignored),
            None,
            Statement("reward", f"reward {self.name} {{"),
            *(
                line
                for rule, pin in zip(parse_rules(*self.pins), self.pins, strict=True)
                for line in lines_of(rule, pin)
            ),
            *([] if self.complete else learnt_rules),
            Statement("}", "}"),
            Statement("", ""),
        ]
        anchors = {each.anchor for each in statements if each}
        comments: dict[str, list[Comment]] = {}
        for comment in self.comments:
            placed = comment if comment.anchor in anchors else Comment(comment.text, "}", inline=False)
            comments.setdefault(placed.anchor, []).append(placed)
        lines = []
        for statement in statements:
            own = comments.pop(statement.anchor, []) if statement else []
            lines += [each.text for each in own if not each.inline]
            lines.append("  ".join([statement.code if statement else "", *(each.text for each in own if each.inline)]))
        return with_version(laid_out("\n".join(lines)))


@lru_cache(8)
def split(rules: Rules) -> tuple[list[Statement], list[Comment]]:
    """A file's statements other than its rules, and the comments that a person wrote."""
    source, remaining = source_lines(rules.text), iter(rules.rules)
    statements: list[Statement] = []
    anchors: dict[int, str] = {}  # by line
    found: list[Token] = []
    for tokens in filter(None, split_statements(rules.text)):
        code = [token for token in tokens if token.type != "COMMENT"]
        found += [token for token in tokens if token.type == "COMMENT"]
        if code and code[0].text in ("pin", "when", "otherwise"):
            rule = next(remaining)
            places = [(term.line, _anchor(rule, term)) for term in rule.terms if term.line > rule.terms[0].line]
            for token in code:
                anchors[token.span.line] = next((at for line, at in places[::-1] if line <= token.span.line), rule.when)
        elif code:
            word, first, last = code[0].text, code[0].span, code[-1].span
            *lines, tail = source[first.line - 1 : last.line]
            anchor = f"{word} {code[1].text}" if word in ("feature", "ignore") else word
            statements.append(Statement(anchor, "\n".join([*lines, tail[: last.end - 1]])[first.column - 1 :]))
            found = [token for token in found if not first.line <= token.span.line < last.line]  # these are in its code
            anchors.setdefault(first.line, anchor)
            anchors[last.line] = anchor
    comments = []
    for token in found:
        line, text = token.span.line, token.text.rstrip()
        if line not in anchors:
            comments.append(Comment(text, next((anchors[at] for at in anchors if at > line), ""), inline=False))
        elif personal := _BY_LEARNER.sub("", text):
            comments.append(Comment(personal, anchors[line], inline=True))
    return statements, comments


def written(rule: Rule, *, evidence: bool = False) -> str:
    """A rule on as many lines as it had. Its only comments are, with `evidence`, the learner's on unpinned terms."""

    def kept(comment: str, pinned: bool) -> str:
        return found[0].rstrip() if evidence and not pinned and (found := _BY_LEARNER.match(comment)) else ""

    notes = tuple(replace(note, comment=kept(note.comment, note.pinned)) for note in rule.notes)
    one_line = len({term.line for term in rule.terms}) < len(rule.terms) and rule.terms[0].line
    return str(rule) if one_line else replace(rule, notes=notes, comment=kept(rule.comment, False)).text


def lines_of(rule: Rule, text: str) -> list[Statement]:
    """Each line of the `text` of a rule, under its anchor."""
    anchors = [rule.when, *(_anchor(rule, term) for term in rule.terms[1:])]
    return list(map(Statement, anchors, text.split("\n")))


def _anchor(rule: Rule, term: Term) -> str:
    return f"{rule.when}: {', '.join(sorted(features_of(term)))}"


def _as_form(rule: Rule) -> Rule:
    """A number that still has its `+-` was learnt, so it is one more `?`."""
    terms = [replace(term, unknown=True, spread=None) if term.spread is not None else term for term in rule.terms]
    return rule if tuple(terms) == rule.terms else rule.with_terms(terms)


def not_finite(feature: str, values: Floats, steps: Steps) -> tuple[str, str] | None:
    """Why a learner cannot use a feature that has these values at `steps`, and the fix; None if it can."""
    if (finite := np.isfinite(values)).all():
        return None
    row = int(finite.argmin())
    episode = int(np.searchsorted(steps.offsets, row, side="right")) - 1
    where = f"the feature {feature} is {values[row]} at step {row - steps.offsets[episode]} of episode {episode}"
    return where, f"Make it finite everywhere, or add the line: ignore {feature}"


def reads(*formulas: Expression | None) -> list[str]:
    """The features that these formulas name, with or without `next.`, in order of appearance."""
    names = (name.text.removeprefix("next.") for formula in formulas if formula for name in formula.names())
    return list(dict.fromkeys(names))


def mentioned(rules: Iterable[Rule]) -> list[str]:
    names = reads(*(formula for rule in rules for formula in (rule.condition, rule.value)))
    return [name for name in names if name not in ("ended", "true", "false", "pi")]


def plain(rule: Rule) -> str:
    """A rule on one line, without its pins and its spreads."""
    return str(replace(rule, pinned=False, spread=None, notes=()))
