"""One rule of a reward, as data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from pbrl_dsl.rules.evaluator import constant
from pbrl_dsl.rules.ranges import Box, TooIntricate, boxes
from pbrl_dsl.rules.terms import Term, number, sum_of, terms_of
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.tokens import is_name


@dataclass(frozen=True)
class Rule:
    """As text it is one line without comments. `text` has a term to a line, with their comments."""

    pinned: bool
    condition: s.Expression | None
    """None for `otherwise`."""
    value: s.Expression
    spread: float | None
    """Of a value that is one plain number. In a formula, each term has its own."""
    line: int
    comment: str
    """The one that follows the rule's last line."""
    absorbing: bool
    """Whether the rule mentions `ended`, and so applies to absorbing states."""
    notes: tuple[s.Note, ...] = ()
    """What follows each term of a formula."""

    @classmethod
    def of(cls, rule: s.When, absorbing: bool) -> Self:
        bare = cls(rule.pinned, rule.condition, rule.value, None, rule.span.line, rule.comment, absorbing)
        return bare._paying(rule.value, rule.notes)

    @property
    def when(self) -> str:
        return "otherwise" if self.condition is None else str(self.condition)

    @property
    def then(self) -> str:
        return str(self.value)

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The signed addends of the value, in the order written."""
        return terms_of(self.value, self._statement.notes)

    def with_terms(self, terms: Sequence[Term]) -> Self:
        """The same rule, paying the sum of `terms`."""
        value, notes = sum_of(terms)
        return replace(self._paying(value, notes), comment=notes[-1].comment)

    @property
    def has_unknowns(self) -> bool:
        """Whether it has a `?`, which labels have yet to decide."""
        return any(isinstance(node, s.Unknown) for node in self.value.walk())

    @cached_property
    def constant(self) -> float | None:
        """The reward, if it is the same for every step."""
        return None if self.has_unknowns else constant(self.value)

    @cached_property
    def ranges(self) -> Box | None:
        """The interval of each feature, if the condition is no more than that. `ended` is below 1, or from 1 up."""
        try:
            box, *others = boxes(self.condition)
        except TooIntricate:
            return None
        plain = all(name == "ended" or is_name(name.removeprefix("next.")) for name in box)
        return box if plain and not others else None

    @property
    def text(self) -> str:
        return self._statement.text(term_to_a_line=True)

    def __str__(self) -> str:
        return self._statement.text(term_to_a_line=False)

    def _paying(self, value: s.Expression, notes: tuple[s.Note, ...]) -> Self:
        if s.is_plain_number(value) and not notes[0].pinned:
            return replace(self, value=value, spread=constant(notes[0].spread) if notes[0].spread else None, notes=())
        return replace(self, value=value, spread=None, notes=notes)

    @property
    def _statement(self) -> s.When:
        notes = self.notes
        if len(notes) != (count := len(s.addends(self.value))):
            last = s.Note(None if self.spread is None else number(self.spread), comment=self.comment)
            notes = (*[s.Note()] * (count - 1), last)
        return s.When(self.value.span, self.pinned, self.condition, self.value, notes)
