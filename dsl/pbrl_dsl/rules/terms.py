"""A rule's value as a sum of terms, each a weight times a factor."""

from collections.abc import Sequence
from dataclasses import dataclass

from pbrl_dsl.diagnostics import Span
from pbrl_dsl.syntax import nodes as s

_NOWHERE = Span(0, 1, 1)


@dataclass(frozen=True)
class Term:
    """`-5.7 * gap +- 0.4` has the weight -5.7, the factor `gap` and the spread 0.4."""

    weight: float
    """With its sign. It is 1 or -1 if no number is written, or only a `?`."""
    factor: s.Expression | None = None
    """None for a constant."""
    spread: float | None = None
    """The standard deviation of the weight."""
    pinned: bool = False
    unknown: bool = False
    """Whether the weight is a `?`."""
    comment: str = ""
    line: int = 0

    @property
    def value(self) -> s.Expression:
        """What the term pays, with its sign."""
        return self._product(signed=True)

    @property
    def text(self) -> str:
        return str(self.value)

    def _product(self, signed: bool) -> s.Expression:
        parts = _factors(self.factor) if self.factor else []
        if self.unknown or abs(self.weight) != 1 or self.spread is not None or not parts:
            weight = s.Unknown(_NOWHERE, "?") if self.unknown else number(abs(self.weight))
            parts = [("*", weight), *(part for part in parts if part != ("*", number(1)))]  # 2 / x, not 2 * 1 / x
        (_, first), *rest = parts
        if signed and self.weight < 0:
            first = s.Unary(_NOWHERE, "-", operands=(first,))
        return s.joined([("*", first), *rest])


def number(size: float) -> s.Number:
    return s.Number(_NOWHERE, repr(float(size)).removesuffix(".0"))


def split_weight(addend: s.Expression) -> tuple[int, s.Number | None, s.Expression | None]:
    """The sign of `addend`, the `?` or else the first number that multiplies it, and what is left."""
    sign, parts = 1, []
    for symbol, part in _factors(addend):
        while isinstance(part, s.Unary) and part.operator != "not":
            sign, part = -sign if part.operator == "-" else sign, part.operands[0]
        parts.append((symbol, part))
    numbers = [part for symbol, part in parts if symbol == "*" and isinstance(part, s.Number)]
    weight = min(numbers, key=lambda each: not isinstance(each, s.Unknown), default=None)
    rest = [(symbol, part) for symbol, part in parts if part is not weight]
    if rest and rest[0][0] == "/":
        rest.insert(0, ("*", number(1)))
    return sign, weight, s.joined(rest) if rest else None


def terms_of(value: s.Expression, notes: Sequence[s.Note]) -> tuple[Term, ...]:
    terms = []
    for (symbol, addend), note in zip(s.addends(value), notes, strict=True):
        sign, weight, factor = split_weight(addend)
        size = sign * (weight.value if weight else 1.0) * (-1 if symbol == "-" else 1)
        spread = note.spread.value if isinstance(note.spread, s.Number) else None
        unknown = isinstance(weight, s.Unknown)
        terms.append(Term(size, factor, spread, note.pinned, unknown, note.comment, addend.span.line))
    return tuple(terms)


def sum_of(terms: Sequence[Term]) -> tuple[s.Expression, tuple[s.Note, ...]]:
    """The inverse of `terms_of`. The sum of no terms is 0."""
    first, *rest = terms = terms or [Term(0)]
    parts = [("+", first.value), *(("-" if each.weight < 0 else "+", each._product(signed=False)) for each in rest)]
    notes = [s.Note(None if each.spread is None else number(each.spread), each.pinned, each.comment) for each in terms]
    return s.joined(parts), tuple(notes)


def _factors(node: s.Expression) -> list[tuple[str, s.Expression]]:
    if isinstance(node, s.Arithmetic) and set(node.operators) <= {"*", "/"}:
        return list(zip(("*", *node.operators), node.operands, strict=True))
    return [("*", node)]
