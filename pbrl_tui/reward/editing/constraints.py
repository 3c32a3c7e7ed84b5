"""The part of a rules file that outlasts a refit: a person's pins, features, ignores and comments."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from pbrl_dsl import Rule, Rules
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.syntax.formatter import laid_out
from pbrl_dsl.syntax.nodes import Expression
from pbrl_dsl.syntax.parser import split_statements
from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.steps import Steps

_BY_LEARNER = re.compile(r"^# ((\d+|under 1)% of steps, \d+ labels?|learnt afresh at each fit)\s*(?=#|$)")


class Comment(NamedTuple):
    text: str
    anchor: str
    """The statement that it belongs to."""
    inline: bool
    """Whether it follows that statement on its line, or else stands above it."""


class Statement(NamedTuple):
    anchor: str
    """A rule's condition, `feature NAME`, `ignore NAME`, or else the first word. Empty for the end of the file."""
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

    @classmethod
    def of(cls, rules: Rules) -> Self:
        """The constraints in a file. Every feature in it counts as the person's."""
        statements, comments = split(rules)
        code = dict(statements)
        features = {name: code[f"feature {name}"] for name in rules.derived}
        pins = tuple(str(rule) for rule in rules.rules if rule.pinned)
        return cls(rules.name, features, rules.ignored, pins, tuple(comments))

    @property
    def complete(self) -> bool:
        """Whether `otherwise` is pinned, which leaves nothing to learn."""
        return any(pin.startswith("pin otherwise") for pin in self.pins)

    @cached_property
    def rules(self) -> Rules:
        """The constraints alone as a reward, which pays 0 wherever no pin decides."""
        return Rules.parse(self.text([], [Statement("otherwise", "otherwise -> 0")]), "<constraints>")

    def with_learnt(self, formulas: Mapping[str, str]) -> Self:
        """With these features of the learner's, given as formulas by name."""
        features = {name: f"feature {name} = {formula}" for name, formula in formulas.items()}
        return replace(self, features={**self.features, **features}, learnt=(*self.learnt, *features))

    def without_learnt(self) -> Self:
        """Without the learner's features, except those that a pin, a feature or an `ignore` of the person's reads."""
        kept = {*self.features.keys() - self.learnt, *self.ignored, *mentioned(self.rules.rules)}
        for name, formula in reversed(self.rules.derived.items()):
            kept.update(reads(formula) if name in kept else ())
        features = {name: code for name, code in self.features.items() if name in kept}
        return replace(self, features=features, learnt=tuple(name for name in self.learnt if name in kept))

    def text(self, header: Iterable[Statement], learnt_rules: Sequence[Statement]) -> str:
        """A formatted rules file, with the pins first. A comment whose statement has gone ends the block."""
        statements = [
            *header,
            None,
            *(Statement(f"feature {name}", code) for name, code in self.features.items()),
            *(Statement(f"ignore {name}", f"ignore {name}") for name in self.ignored),
            None,
            Statement("reward", f"reward {self.name} {{"),
            *(Statement(pin.removeprefix("pin ").removeprefix("when ").partition(" -> ")[0], pin) for pin in self.pins),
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
        return laid_out("\n".join(lines))


@lru_cache(8)
def split(rules: Rules) -> tuple[list[Statement], list[Comment]]:
    """A file's statements, and the comments that a person wrote. An unpinned rule keeps the learner's comment."""
    source, remaining = source_lines(rules.text), iter(rules.rules)
    statements: list[Statement] = []
    comments: list[Comment] = []
    above: list[str] = []
    for tokens in filter(None, split_statements(rules.text)):
        trailing = tokens.pop().text.rstrip() if tokens[-1].type == "COMMENT" else ""
        if not tokens:
            above.append(trailing)
            continue
        word, personal = tokens[0].text, _BY_LEARNER.sub("", trailing)
        if word in ("pin", "when", "otherwise"):
            rule = next(remaining)
            above += [token.text.rstrip() for token in tokens if token.type == "COMMENT"]
            statement = Statement(rule.when, f"{rule}  {'' if rule.pinned else trailing.removesuffix(personal)}")
        else:
            first, last = tokens[0].span, tokens[-1].span
            *lines, tail = source[first.line - 1 : last.line]
            anchor = f"{word} {tokens[1].text}" if word in ("feature", "ignore") else word
            statement = Statement(anchor, "\n".join([*lines, tail[: last.end - 1]])[first.column - 1 :])
        statements.append(statement)
        comments += [Comment(text, statement.anchor, inline=False) for text in above]
        comments += [Comment(personal, statement.anchor, inline=True)] * bool(personal)
        above = []
    return statements, comments + [Comment(text, "", inline=False) for text in above]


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
    """A rule without its pin and its spread."""
    return str(replace(rule, pinned=False, spread=None))
