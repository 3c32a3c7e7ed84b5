"""Rules that can never fire, because earlier rules take every step that they match."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pbrl_dsl import syntax as s
from pbrl_dsl.diagnostics import Diagnostic
from pbrl_dsl.ranges import MOST_BOXES, NO, Box, TooIntricate, boxes, overlap, subtract

_INDEXED_AXES = 32


class BoxIndex:
    """Finds the boxes that may meet a given one, without trying each in turn."""

    def __init__(self, held: Sequence[Box]) -> None:
        axes = list(dict.fromkeys(name for box in held for name in box))[:_INDEXED_AXES]
        self._bounds = {name: np.tile([[-np.inf], [np.inf]], len(held)) for name in axes}
        for position, box in enumerate(held):
            for name in box.keys() & self._bounds.keys():
                self._bounds[name][:, position] = box[name].low, box[name].high
        self._count = len(held)

    def near(self, box: Box, before: int | None = None) -> list[int]:
        touches = np.ones(self._count, bool)[:before]
        for name in box.keys() & self._bounds.keys():
            low, high = self._bounds[name][:, :before]
            touches &= (low <= box[name].high) & (box[name].low <= high)
        return np.flatnonzero(touches).tolist()


def region(condition: s.Expression | None, sees_rests: bool) -> list[Box]:
    """The steps that a rule matches."""
    if sees_rests:
        return boxes(condition)
    return [moving for box in boxes(condition) if (moving := overlap(box, {"ended": NO})) is not None]


def shadowed(rules: Sequence[s.When], sees_rests: Callable[[s.When], bool]) -> Iterator[Diagnostic]:
    """A warning for each such rule. Pins are meant to overlap learnt rules, so they hide only other pins."""
    held: list[Box] = []
    owners: list[s.When] = []
    tested = []
    for rule in rules:
        try:
            matched = region(rule.condition, sees_rests(rule))
        except TooIntricate:
            continue
        if rule.condition and matched:
            tested.append((rule, matched, len(held)))
            held += matched
            owners += [rule] * len(matched)
    index = BoxIndex(held)
    for rule, matched, before in tested:
        lines = set()
        for box in matched:
            left = [box]
            for position in reversed(index.near(box, before)[-MOST_BOXES:]):
                if rule.pinned or not owners[position].pinned:
                    rest = [piece for part in left for piece in subtract(part, held[position])]
                    if rest != left:
                        lines.add(owners[position].span.line)
                    left = rest
                    if not 0 < len(left) < MOST_BOXES:
                        break
            if left:
                break
        else:
            assert rule.condition
            where = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, sorted(lines)[:8]))}"
            hint = f"The first match wins, and its steps all go to {where}. Move it up, or remove it."
            yield Diagnostic("shadowed", rule.condition.span, "this rule can never fire", hint, "warning")
