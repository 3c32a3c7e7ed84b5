"""The steps that rules match, as sets. Where a set is too intricate to follow, each answer is the conservative one."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from pbrl_dsl import Interval, Rule, is_name
from pbrl_dsl.rules.ranges import ANYTHING, MAX_BOXES, Box, TooIntricate, overlap, subtract
from pbrl_dsl.rules.unreachable import region
from pbrl_tui.reward.editing.terms import parse_rules

_AND = 2  # how tightly `and` binds


def overlaps(first: Rule, second: Rule) -> bool:
    """Whether some step may match both."""
    with suppress(TooIntricate):
        return _meet(_region(first), _region(second))
    return True


def covered(rule: Rule, by: Sequence[Rule]) -> bool:
    """Whether every step that matches `rule` surely matches one of `by`."""
    with suppress(TooIntricate):
        return not _remainder(rule, by)
    return False


def excluding(rule: Rule, others: Sequence[Rule], pins: Sequence[Rule], flags: Collection[str]) -> Rule:
    """`rule`, with a condition that leaves `others` their steps. It may also leave out steps that `pins` match.

    `flags` are the features that are conditions, not numbers.
    """
    others = [other for other in others if overlaps(rule, other)]
    if not others and rule.condition:
        return rule
    tests = [rule.condition.within(_AND)] if rule.condition else []
    if bounds := _bounds(rule, others, [], flags) or _bounds(rule, others, pins, flags):
        tests += [interval.describe(name) for name, interval in bounds.items()]
    elif others:
        # A rule applies to absorbing states only if it mentions `ended`, so joining two kinds must spell that out.
        tests += ["not ended"] * (not rule.absorbing and any(other.absorbing for other in others))
        theirs = (
            f"not ended and ({each.when})" if rule.absorbing and not each.absorbing else each.when for each in others
        )
        tests.append(f"not ({' or '.join(theirs)})")
    return replace(rule, condition=parse_rules(f"when {' and '.join(tests) or 'true'} -> 0")[0].condition)


def _bounds(rule: Rule, others: Sequence[Rule], pins: Sequence[Rule], flags: Collection[str]) -> Box:
    """Ranges of features that part `rule` from `others`, as they do for a leaf of a tree; or none."""
    bounds = {}
    with suppress(TooIntricate):
        whole, pieces = _region(rule), _remainder(rule, [*others, *pins])
        for name in dict.fromkeys(name for piece in pieces for name in piece):
            old, new, feature = _hull(whole, name), _hull(pieces, name), name.removeprefix("next.")
            if old != new and is_name(feature) and feature not in flags:
                start = ANYTHING.start if new.start == old.start else new.start
                bounds[name] = Interval.between(start, ANYTHING.stop if new.stop == old.stop else new.stop)
        inside = [part for box in whole if (part := overlap(box, bounds)) is not None]
        if all(other.absorbing == rule.absorbing and not _meet(inside, _region(other)) for other in others):
            return bounds
    return {}


def _region(rule: Rule) -> list[Box]:
    return region(rule.condition, rule.absorbing)


def _meet(first: Sequence[Box], second: Sequence[Box]) -> bool:
    return any(overlap(a, b) is not None for a in first for b in second)


def _remainder(rule: Rule, others: Sequence[Rule]) -> list[Box]:
    boxes = _region(rule)
    for hole in (hole for other in others for hole in _region(other)):
        boxes = [piece for box in boxes for piece in subtract(box, hole)]
        if len(boxes) > MAX_BOXES:
            raise TooIntricate
    return boxes


def _hull(boxes: Sequence[Box], name: str) -> Interval:
    sides = [box.get(name, ANYTHING) for box in boxes]
    return Interval.between(min(side.start for side in sides), max(side.stop for side in sides))
