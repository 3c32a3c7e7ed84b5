"""Where two rewards differ. It compares what they pay, not how they are written."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pbrl_dsl import Interval, Rule, Rules
from pbrl_dsl.rules.ranges import ANYTHING, NO, YES, Box, TooIntricate
from pbrl_dsl.rules.unreachable import BoxIndex, region
from pbrl_dsl.syntax import nodes as s
from pbrl_tui.explain.words import listing
from pbrl_tui.reward.editing.constraints import plain, reads
from pbrl_tui.reward.text import potentials

MAX_PIECES = 50_000
_PRODUCT = 6  # how tightly `*` binds
_GIVEN = "the environment's own"
Ranges = dict[str, tuple[Interval, ...]]
"""For each feature or compared expression, the intervals that it may lie in."""


class Payment(NamedTuple):
    """What a reward pays somewhere. An absorbing state that no rule matches has no `rule`, and is paid 0."""

    text: str
    constant: float | None
    rule: int | None
    """Counts from 1."""
    weights: frozenset[tuple[str, float]] = frozenset()
    """Each factor that it pays, with its weight. A constant's factor is empty."""


_Pieces = list[tuple[Box, Payment]]


class Change(NamedTuple):
    where: str
    """A condition; empty for everywhere."""
    before: Payment
    after: Payment

    def __str__(self) -> str:
        old, new = self.before, self.after
        verb = "changes"
        if old.constant is not None and new.constant is not None:
            verb = "rises" if new.constant > old.constant else "falls"
        rules = " -> ".join(dict.fromkeys(f"rule {each.rule}" if each.rule else "no rule" for each in (old, new)))
        place = f"Where {self.where}" if self.where else "Everywhere"
        was, now = dict(sorted(old.weights)), dict(sorted(new.weights))
        if was.keys() & now.keys() and was.keys() | now.keys() != {""}:
            edits = (_term_change(factor, was.get(factor), now.get(factor)) for factor in was | now)
            return f"{place}: {listing(filter(None, edits))} ({rules})."
        return f"{place}: the reward {verb} from {old.text} to {new.text} ({rules})."


def _term_change(factor: str, was: float | None, now: float | None) -> str:
    name = f"the weight of {factor}" if factor else "the constant"
    if was is None or now is None:
        term = f"the term {was or now:.15g} * {factor}" if factor else f"the constant {was or now:.15g}"
        return f"{term} is {'gone' if now is None else 'new'}"
    return "" if was == now else f"{name} {'rises' if now > was else 'falls'} from {was:.15g} to {now:.15g}"


class Difference(NamedTuple):
    changes: list[Change]
    """Disjoint regions, in the order of the second reward's rules."""
    notes: list[str]
    """What differs apart from the payments: definitions, pins, ignored features."""
    exact: bool = True
    """False if the rewards may differ outside the `changes` too. The notes then say why."""

    def lines(self) -> list[str]:
        same = ["Both give the same reward on every step."] if self.exact and not self.changes else []
        return [*same, *map(str, self.changes), *self.notes]


def diff(old: Rules, new: Rules) -> Difference:
    redefined, notes = _redefined(old, new), []
    # Each fit has its own potential. To pair every range of one's change with every range of the other's says nothing.
    refitted = [pair for pair in potentials(old).items() if pair in potentials(new).items() and pair[0] in redefined]
    for potential, change in refitted:
        redefined -= {potential, change}
        notes += [
            f"{potential} was {old.derived[potential]}, and is now {new.derived[potential]}.",
            f"Steps are compared at the same {change}, as each reward measures it.",
        ]
    notes += _notes(old, new, redefined)
    try:
        regions = _regions(_pieces(old, set()), _pieces(new, redefined))
    except TooIntricate:
        notes = ["These conditions are too intricate to compare as ranges.", *_edited_rules(old, new), *notes]
        return Difference([], notes, exact=False)
    absorbing_steps = any(rule.absorbing for rule in (*old.rules, *new.rules))
    flags = old.flags | new.flags | {f"{name}'" for name in new.flags}
    changes = []
    for before, after in sorted(regions, key=lambda pair: [each.rule or math.inf for each in pair[::-1]]):
        for ranges in _merged(regions[before, after]):
            shown = {name: each for name, each in ranges.items() if absorbing_steps or name != "ended"}
            changes.append(Change(_describe(shown, flags), before, after))
    return Difference(changes, notes, exact=not refitted)


def _redefined(old: Rules, new: Rules) -> set[str]:
    """The names that mean something else in the new rules. They are written there with a prime."""
    found: set[str] = set()
    for name, node in new.derived.items():
        if name in old.derived and (str(old.derived[name]) != str(node) or found.intersection(reads(node))):
            found.add(name)
    return found | (old.derived.keys() & new.needs) | (new.derived.keys() & old.needs)


def _primed(node: s.Expression, names: set[str]) -> s.Expression:
    if isinstance(node, s.Name):
        return replace(node, text=f"{node}'") if node.text.removeprefix("next.") in names else node
    return replace(node, operands=tuple([_primed(each, names) for each in node.operands])) if names else node


def _pieces(rules: Rules, redefined: set[str]) -> _Pieces:
    """Every step, in disjoint boxes, with what the rules pay there."""
    claims: _Pieces = []
    for number, rule in enumerate(rules.rules, 1):
        payment = Payment(str(_primed(rule.value, redefined)), rule.constant, number, _weights(rule, redefined))
        condition = rule.condition and _primed(rule.condition, redefined)
        claims += [(box, payment) for box in region(condition, rule.absorbing)]
    claims.append(({"ended": YES}, Payment("0", 0.0, None)))
    index = BoxIndex([box for box, _ in claims], MAX_PIECES)
    return [(piece, paid) for i, (box, paid) in enumerate(claims) for piece in index.uncovered(box, np.ones(i, bool))]


def _weights(rule: Rule, redefined: set[str]) -> frozenset[tuple[str, float]]:
    weights: dict[str, float] = defaultdict(float)
    for term in rule.terms:
        weights[_primed(term.factor, redefined).within(_PRODUCT) if term.factor else ""] += term.weight
    return frozenset(item for item in weights.items() if item[1])


def _regions(old: _Pieces, new: _Pieces) -> dict[tuple[Payment, Payment], list[Box]]:
    index, met = BoxIndex([box for box, _ in new]), 0
    regions = defaultdict(list)
    for box, before in old:
        for position, shared in index.meeting(box):
            after = new[position][1]
            if before.weights != after.weights and (before.constant is None or before.constant != after.constant):
                regions[before, after].append(shared)
            if (met := met + 1) > 4 * MAX_PIECES:
                raise TooIntricate
    return regions


def _merged(found: list[Box]) -> list[Ranges]:
    """Join regions that differ in the range of one feature alone, until none do."""
    regions: list[Ranges] = [{name: (it,) for name, it in box.items() if it != ANYTHING} for box in found]
    count = math.inf
    while len(regions) < count:
        count = len(regions)
        for axis in dict.fromkeys(name for each in regions for name in each) if count > 1 else ():
            alike = defaultdict(list)
            for each in regions:
                alike[frozenset(item for item in each.items() if item[0] != axis)].append(each)
            regions = []
            for group in alike.values():
                joined = _joined([interval for each in group for interval in each.get(axis, [ANYTHING])])
                regions.append({name: it for name, it in (group[0] | {axis: joined}).items() if it != (ANYTHING,)})
    return regions


def _joined(intervals: list[Interval]) -> tuple[Interval, ...]:
    joined: list[Interval] = []
    for interval in sorted(intervals, key=lambda each: each.start):
        if joined and joined[-1].stop >= interval.start:
            joined[-1] = Interval.between(joined[-1].start, max(joined[-1].stop, interval.stop))
        else:
            joined.append(interval)
    return tuple(joined)


def _describe(ranges: Ranges, flags: frozenset[str]) -> str:
    tests = []
    for name, intervals in sorted(ranges.items(), key=lambda item: item[0] != "ended"):
        is_flag = name.removeprefix("next.") in flags or any(f" {each} " in name for each in ("<", ">", "=="))
        first, last = intervals[0], intervals[-1]
        if is_flag and intervals in ((YES,), (NO,)) and not name.startswith("if("):
            tests.append(name if first == YES else f"not {name}")
        elif len(intervals) == 2 and (first.low, first.high, last.high) == (-math.inf, last.low, math.inf):
            tests.append(Interval(last.low, last.low).describe(name).replace(" == ", " != "))
        else:
            either = " or ".join(each.describe(name) for each in intervals)
            tests.append(f"({either})" if len(intervals) > 1 and len(ranges) > 1 else either)
    return " and ".join(tests)


def _notes(old: Rules, new: Rules, redefined: set[str]) -> Iterator[str]:
    for name in {**old.derived, **new.derived}:
        was, now = old.derived.get(name), new.derived.get(name)
        if name in redefined:
            meaning = _primed(now, redefined) if now else _GIVEN
            yield f"{name} has changed: {name} is {was or _GIVEN}, and the new {name}' is {meaning}."
        elif not (was and now):
            yield f"{'New' if now else 'Removed'} feature: {name} = {now or was}"
    yield from (f"Now ignored: {name}" for name in new.ignored if name not in old.ignored)
    yield from (f"No longer ignored: {name}" for name in old.ignored if name not in new.ignored)
    pins = {plain(rule): rule.pinned for rule in old.rules}
    for rule in new.rules:
        if pins.get(plain(rule), rule.pinned) != rule.pinned:
            yield f"{'Now pinned' if rule.pinned else 'No longer pinned'}: {plain(rule)}"
    held, holding = ([t.text for rule in each.rules for t in rule.terms if t.pinned] for each in (old, new))
    yield from (f"Now pinned: the term {text}" for text in dict.fromkeys(holding) if text not in held)
    yield from (f"No longer pinned: the term {text}" for text in dict.fromkeys(held) if text not in holding)
    for name, before, after in (("environment", old.env, new.env), ("horizon", old.horizon, new.horizon)):
        if before and after and before != after:
            yield f"The {name} was {before!r}, and is now {after!r}."


def _edited_rules(old: Rules, new: Rules) -> list[str]:
    was, now = (dict.fromkeys(map(plain, each.rules)) for each in (old, new))
    edits = [f"Removed: {each}" for each in was if each not in now]
    edits += [f"Added: {each}" for each in now if each not in was]
    return edits or [f"They have the same rules, in {'the same' if list(was) == list(now) else 'another'} order."]
