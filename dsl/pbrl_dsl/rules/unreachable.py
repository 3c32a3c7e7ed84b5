"""What is left of a rule once the rules above it have taken their steps. If nothing is, it can never fire."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pbrl_dsl.diagnostics import Diagnostic
from pbrl_dsl.rules.ranges import NO, Box, Interval, TooIntricate, boxes, overlap, subtract
from pbrl_dsl.syntax import nodes as s

_INDEXED_AXES = 64
_MAX_CUTS = 20_000


class BoxIndex:
    """Finds the boxes that meet a given one, without trying each in turn."""

    def __init__(self, held: Sequence[Box], cuts: int = _MAX_CUTS) -> None:
        """`cuts` bounds the work of all calls to `uncovered`, which can grow exponentially with the features."""
        self.held, self._cuts = held, cuts
        axes = Counter(name for box in held for name in box).most_common(_INDEXED_AXES)
        self._bounds = {name: np.tile([[-np.inf], [np.inf]], len(held)) for name, _ in axes}
        for position, box in enumerate(held):
            for name in box.keys() & self._bounds.keys():
                self._bounds[name][:, position] = _closed(box[name])

    def meeting(self, box: Box, among: NDArray[np.bool_] | None = None) -> Iterator[tuple[int, Box]]:
        """The position of each box that meets `box`, last first, and what the two share."""
        touches = np.ones(len(self.held), bool) if among is None else among.copy()
        for name in box.keys() & self._bounds.keys():
            (lows, highs), (low, high) = self._bounds[name][:, : len(touches)], _closed(box[name])
            touches &= (lows <= high) & (low <= highs)
        for position in np.flatnonzero(touches)[::-1]:
            if (shared := overlap(box, self.held[position])) is not None:
                yield int(position), shared

    def uncovered(self, box: Box, among: NDArray[np.bool_], covers: set[int] | None = None) -> Iterator[Box]:
        """Disjoint pieces of `box` that no box marked in `among` holds. Those that took a part go into `covers`."""
        pending = [box]
        while pending:
            piece = pending.pop()
            if (met := next(self.meeting(piece, among), None)) is None:
                yield piece
                continue
            self._cuts -= 1
            if self._cuts < 0:
                raise TooIntricate
            if covers is not None:
                covers.add(met[0])
            pending += subtract(piece, self.held[met[0]])


def _closed(interval: Interval) -> tuple[float, float]:
    low = math.nextafter(interval.low, math.inf) if interval.excludes_low else interval.low
    return low, interval.high if interval.includes_high else math.nextafter(interval.high, -math.inf)


def region(condition: s.Expression | None, absorbing: bool) -> list[Box]:
    """The steps that a rule matches, given whether it applies to absorbing states."""
    if absorbing:
        return boxes(condition)
    return [running for box in boxes(condition) if (running := overlap(box, {"ended": NO})) is not None]


def unreachable(rules: Sequence[s.When], absorbing: Callable[[s.When], bool]) -> Iterator[Diagnostic]:
    """A warning for each such rule. Pins are meant to overlap learnt rules, so they hide only other pins."""
    held: list[Box] = []
    owners: list[s.When] = []
    tested = []
    for rule in rules:
        try:
            matched = region(rule.condition, absorbing(rule))
        except TooIntricate:
            continue
        if rule.condition and matched and len(held) < _MAX_CUTS:
            tested.append((rule, rule.condition.span, matched, len(held)))
            held += matched
            owners += [rule] * len(matched)
    index, pinned = BoxIndex(held), np.array([owner.pinned for owner in owners])
    for rule, span, matched, before in tested:
        covers: set[int] = set()
        try:
            if any(True for box in matched for _ in index.uncovered(box, ~pinned[:before] | rule.pinned, covers)):
                continue
        except TooIntricate:
            return
        lines = sorted({owners[position].span.line for position in covers})
        where = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:8]))}{', ...' * (len(lines) > 8)}"
        hint = f"The first match wins, and its steps all go to {where}. Move it up, or remove it."
        yield Diagnostic("shadowed", span, "this rule can never fire", hint, "warning")
