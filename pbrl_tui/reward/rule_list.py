"""A learnt reward as data: a list of rules, of which the first that holds gives a step's reward."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.reward.axes import Axis, Columns


class Side(NamedTuple):
    """The steps at or above a threshold, or those below it."""

    axis: Axis
    threshold: float
    above: bool


class Box(NamedTuple):
    """The absorbing steps, or the others, that lie on each of some sides; or if `outside`, that do not."""

    ended: bool
    sides: tuple[Side, ...] = ()
    outside: bool = False

    def holds(self, columns: Columns) -> Mask:
        phase = (columns["ended"] > 0) == self.ended
        inside = phase.copy()
        for axis, threshold, above in self.sides:
            inside &= (axis.read(columns) >= threshold) == above
        return np.asarray(phase & ~inside if self.outside else inside)

    def within(self, side: Side) -> "Box":
        """With `side`, in place of any other that faces the same way on its axis."""
        others = [each for each in self.sides if (each.axis, each.above) != (side.axis, side.above)]
        return Box(self.ended, tuple(sorted([*others, side], key=repr)))

    def without(self, side: Side) -> "Box":
        return Box(self.ended, tuple(each for each in self.sides if each != side))

    def complement(self) -> "Box":
        if len(self.sides) == 1:
            return Box(self.ended, (self.sides[0]._replace(above=not self.sides[0].above),))
        return self._replace(outside=not self.outside)


class Factor(NamedTuple):
    """x, or |x - centre| to a `power` of 1 or 2, clipped to the range from `low` to `high`."""

    axis: Axis
    power: int = 0
    centre: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    def read(self, columns: Columns) -> Floats:
        return self.of(self.axis.read(columns))

    def of(self, x: Floats) -> Floats:
        x = np.abs(x - self.centre) ** self.power if self.power else x
        return np.asarray(np.minimum(np.maximum(x, self.low), self.high))


class Term(NamedTuple):
    weight: float
    spread: float = 0.0
    """The standard deviation of the weight."""
    factor: Factor | None = None
    """None for a constant."""
    share: float = 0.0
    """Its part in the variation of the reward."""

    def read(self, columns: Columns) -> Floats:
        """What the weight multiplies."""
        return self.factor.read(columns) if self.factor else np.ones(len(columns["ended"]))


class LearntRule(NamedTuple):
    box: Box
    terms: tuple[Term, ...]
    """The constant comes last."""
    share: float = 0.0
    """The share of recorded steps that it decides."""
    labels: int = 0
    """How many labels compare clips that spend different times in it."""


@dataclass(frozen=True)
class RuleList:
    rules: tuple[LearntRule, ...] = (LearntRule(Box(ended=False), (Term(0.0),)),)
    """The last takes every step that is left, but for absorbing ones. By default, the reward is 0."""

    @property
    def terms(self) -> list[Term]:
        return [term for rule in self.rules for term in rule.terms]

    @property
    def axes(self) -> list[Axis]:
        tested = [side.axis for rule in self.rules for side in rule.box.sides]
        return [*tested, *(term.factor.axis for term in self.terms if term.factor)]

    def deciding(self, columns: Columns) -> Ints:
        """(rows,) the rule that decides each, or -1."""
        index = np.full(len(columns["ended"]), -1)
        for number, rule in reversed(list(enumerate(self.rules))):
            index[rule.box.holds(columns)] = number
        return index

    def design(self, columns: Columns) -> Iterator[Floats]:
        """(rows,) what the weight of each of `terms` multiplies, which is 0 outside its rule."""
        index = self.deciding(columns)
        for number, rule in enumerate(self.rules):
            yield from (np.where(index == number, term.read(columns), 0.0) for term in rule.terms)

    def rewards(self, columns: Columns) -> Floats:
        """(rows,) As in a rules file, an absorbing step that no rule speaks of gets 0."""
        parts = zip(self.terms, self.design(columns), strict=True)
        return sum((term.weight * part for term, part in parts), np.zeros(len(columns["ended"])))

    def mapped(self, change: Callable[[Term], Term]) -> Self:
        return type(self)(tuple(rule._replace(terms=tuple(map(change, rule.terms))) for rule in self.rules))

    def rescaled(self, origin: float, unit: float) -> Self:
        """The same rules, with rewards measured from `origin` in units of `unit`."""
        return self.mapped(
            lambda t: t._replace(weight=(t.weight - (0 if t.factor else origin)) / unit, spread=t.spread / unit)
        )
