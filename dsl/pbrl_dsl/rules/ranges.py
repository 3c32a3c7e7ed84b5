"""Conditions as sets: unions of boxes, with one interval for each thing that is compared with a number."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from pbrl_dsl.rules.evaluator import MIRRORED, OPERATORS, OPPOSITE, constant
from pbrl_dsl.syntax import nodes as s

MAX_BOXES = 256


class Interval(NamedTuple):
    """The numbers from `low` to `high`. By default `low` is one of them and `high` is not, as in a tree."""

    low: float = -math.inf
    high: float = math.inf
    excludes_low: bool = False
    includes_high: bool = False

    @property
    def start(self) -> tuple[float, bool]:
        """The place, just before or just after `low`, where the interval begins. Places sort in order."""
        return self.low, self.excludes_low

    @property
    def stop(self) -> tuple[float, bool]:
        return self.high, self.includes_high

    @classmethod
    def between(cls, start: tuple[float, bool], stop: tuple[float, bool]) -> "Interval":
        return cls(start[0], stop[0], start[1], stop[1])

    @property
    def empty(self) -> bool:
        return self.start >= self.stop

    def __and__(self, other: "Interval") -> "Interval":
        return self.between(max(self.start, other.start), min(self.stop, other.stop))

    def outside(self) -> list["Interval"]:
        sides = self.between(ANYTHING.start, self.start), self.between(self.stop, ANYTHING.stop)
        return [side for side in sides if not side.empty]

    def describe(self, name: str) -> str:
        """The condition that `name` lies in this interval."""
        low, high = (repr(bound + 0.0).removesuffix(".0") for bound in (self.low, self.high))
        below = f"{name} {'<=' if self.includes_high else '<'} {high}"
        if self.low == self.high:
            return f"{name} == {low}"
        if self.high == math.inf:
            return f"{name} {'>' if self.excludes_low else '>='} {low}"
        return below if self.low == -math.inf else f"{low} {'<' if self.excludes_low else '<='} {below}"


ANYTHING = Interval()
YES, NO = Interval(low=1), Interval(high=1)
"""The intervals of a flag, such as `ended`."""
Box = dict[str, Interval]


class TooIntricate(Exception):
    """A set would take more boxes than are worth following."""


def overlap(first: Box, second: Box) -> Box | None:
    both = dict(first)
    for name, interval in second.items():
        both[name] = shared = interval & both[name] if name in both else interval
        if shared.empty:
            return None
    return both


def subtract(box: Box, hole: Box) -> Iterator[Box]:
    """Disjoint boxes that make up `box` without `hole`."""
    if overlap(box, hole) is None:
        yield box
        return
    for name, interval in hole.items():
        whole = box.get(name, ANYTHING)
        yield from ({**box, name: side & whole} for side in interval.outside() if not (side & whole).empty)
        box = {**box, name: whole & interval}


def boxes(condition: s.Expression | None, outcome: bool = True) -> list[Box]:
    """Where `condition` has this outcome. The boxes may overlap.

    `abs(x)` is read as a range of `x`. Any other expression is an axis of its own, named by its text, and a
    comparison of two features is a flag. Such axes are not independent, so a box may hold no real step.
    """
    if condition is None:
        return [{}] if outcome else []
    if isinstance(condition, s.Unary):
        return boxes(condition.operands[0], not outcome)
    if isinstance(condition, s.Logic):
        parts = [boxes(each, outcome) for each in condition.operands]
        return _intersection(parts) if (condition.operators[0] == "and") == outcome else _union(parts)
    if isinstance(condition, s.Comparison):
        parts = [_compared(a, symbol if outcome else OPPOSITE[symbol], b) for a, symbol, b in condition.pairs()]
        return _intersection(parts) if outcome else _union(parts)
    if (value := constant(condition)) is not None:
        return [{}] if value == outcome else []
    return [{str(condition): YES if outcome else NO}]


def _compared(left: s.Expression, symbol: str, right: s.Expression) -> list[Box]:
    low, bound = constant(left), constant(right)
    if low is not None and bound is not None:
        return [{}] if OPERATORS[symbol](low, bound) else []
    if low is not None:
        left, symbol, bound = right, MIRRORED[symbol], low
    if bound is None:
        holds = symbol in ("<", ">", "==")
        return [{f"{left} {symbol if holds else OPPOSITE[symbol]} {right}": YES if holds else NO}]
    point = Interval(bound, bound, includes_high=True)
    intervals = {
        "<": [Interval(high=bound)],
        "<=": [Interval(high=bound, includes_high=True)],
        ">": [Interval(low=bound, excludes_low=True)],
        ">=": [Interval(low=bound)],
        "==": [point],
        "!=": point.outside(),
    }[symbol]
    if isinstance(left, s.Call) and left.function.text == "abs":
        left, intervals = left.operands[0], [side for each in intervals for side in _either_sign(each)]
    return [{str(left): interval} for interval in intervals]


def _either_sign(size: Interval) -> list[Interval]:
    """The numbers whose absolute value lies in `size`."""
    size &= Interval(low=0)
    if size.empty:
        return []
    negative = Interval(-size.high, -size.low, not size.includes_high and size.high < math.inf, not size.excludes_low)
    return [Interval.between(negative.start, size.stop)] if size.start == (0, False) else [negative, size]


def _union(parts: Iterable[Iterable[Box]]) -> list[Box]:
    found = list(islice(chain.from_iterable(parts), MAX_BOXES + 1))
    if len(found) > MAX_BOXES:
        raise TooIntricate
    return found


def _intersection(parts: list[list[Box]]) -> list[Box]:
    found: list[Box] = [{}]
    for part in parts:
        found = _union([(both for box in found for other in part if (both := overlap(box, other)) is not None)])
        if found and len(found[0]) > MAX_BOXES:
            raise TooIntricate
    return found
