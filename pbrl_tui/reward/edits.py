"""What a person's edit of learnt rules means: which rules become pinned, and what the file then says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple, cast

from pbrl_dsl import Interval, Rule, Rules, is_name
from pbrl_dsl import syntax as s
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.parser import parse, split_statements
from pbrl_dsl.ranges import MOST_BOXES, Box, TooIntricate, overlap, subtract
from pbrl_dsl.shadows import region
from pbrl_dsl.tokens import Token
from pbrl_tui.reward.kept import LEARNT, learnt_features


class Merged(NamedTuple):
    text: str
    """Not yet formatted."""
    notes: list[str]
    """What was made of the edit, a sentence each."""


def merge(base: Rules, saved: Rules, latest: Rules) -> Merged:
    """Carry the edit that turned `base` into `saved` over to `latest`, which is `base` unless the editor was stale.

    Pins come first: those that the person has just made or left standing, in the file's order, then any made meanwhile,
    then those that hold the place of a deleted rule or of `otherwise`. The learnt rules follow.
    """
    if saved.text == base.text:
        return Merged(latest.text, [])
    stale = latest.text != base.text
    before = {_meaning(rule): rule for rule in base.rules}
    kept = {_meaning(rule) for rule in saved.rules}
    *rules, otherwise = saved.rules
    fresh = [rule for rule in rules if _is_fresh(rule, before)]
    loose = [rule for rule in rules if not rule.pinned and rule not in fresh]
    gone = [rule for rule in base.rules[:-1] if _meaning(rule) not in kept]
    deleted = _unmatched(gone, [rule for rule in fresh if _meaning(rule) not in before])
    released = [rule for rule in saved.rules if not rule.pinned and _was_pinned(rule, before)]
    released += [rule for rule in deleted if rule.pinned]
    deleted = [rule for rule in deleted if not rule.pinned]

    standing = [rule for rule in latest.rules[:-1] if rule.pinned]
    still = {_meaning(rule) for rule in standing}
    evidence = {rule.comment for rule in base.rules if not rule.pinned}
    pins = [
        replace(rule, pinned=True, comment="" if rule.comment in evidence else rule.comment)
        for rule in rules
        if rule in fresh or (rule.pinned and _meaning(rule) in still)
    ]
    notes = [f"Pinned: {_plain(rule)}" for rule in fresh]
    notes += [f"Left to the learner again: {_plain(rule)}" for rule in released]

    holders = []
    changed = _is_fresh(otherwise, before)
    if not loose and (changed or len(deleted) > 1):
        last, learnt = replace(otherwise, pinned=True, comment=""), []
        notes.append("Every rule is now pinned. Remove the pin before otherwise to let learning go on.")
    else:
        *learnt, last = (latest if stale else saved).rules
        taken = {_meaning(rule) for rule in fresh + gone}
        learnt = [rule for rule in learnt if not rule.pinned and _meaning(rule) not in taken]
        last = replace(last, pinned=last.pinned and not changed and otherwise not in released)
        for rule in deleted:
            ignored = sorted(_names(rule) & set(saved.ignored))
            if ignored or not _uncovered(rule, pins):
                why = f"{ignored[0]} is ignored" if ignored else "your pins cover its steps"
                notes.append(f"Deleted: {_plain(rule)}. It cannot come back while {why}.")
                continue
            value = "0" if rule.resting else otherwise.then
            holders.append(_pin(rule.when, value, f"holds the place of a rule that you deleted: it gave {rule.then}"))
            notes.append(f"Deleted: {_plain(rule)}. A pin keeps its steps at {value}, so that it cannot come back.")
        if changed:
            others = [rule for rule in base.rules[:-1] if not rule.pinned]
            holders.append(_pin(_elsewhere(others, base.rules[:-1]), otherwise.then, "the steps that were otherwise"))
            notes.append(f"Pinned: {_plain(holders[-1])}")

    ours = {_meaning(rule) for rule in pins + holders}
    meanwhile = [rule for rule in standing if _meaning(rule) not in ours and not _was_pinned(rule, before)]
    meanwhile = [old for old in meanwhile if not any(_supersedes(new, old) for new in fresh + holders)]
    notes += [f"Ignored from now on: {name}" for name in saved.ignored if name not in base.ignored]
    notes += [f"No longer ignored: {name}" for name in base.ignored if name not in saved.ignored]
    body = [*pins, *meanwhile, *holders, *learnt, last]
    text = _written(saved, body, _definitions(base, saved, latest, body) if stale else None)
    for merit in learnt_features(saved)[:1]:
        if saved.derived[merit] != base.derived.get(merit, saved.derived[merit]):
            text = text.replace(LEARNT, "")
            notes.append(f"Kept as you wrote it from now on: {merit}")
    return Merged(text, notes)


def stamped(text: str, revision: int) -> str:
    """A sound rules file, saying that it is this revision."""
    lines = source_lines(text)
    heads = {each.keyword: each.span.line for each in parse(text, "").statements if isinstance(each, s.Heading)}
    if "revision" in heads:
        lines[heads["revision"] - 1] = f"revision {revision}"
    else:
        lines.insert(heads.get("pbrl", 0), f"revision {revision}")
    return "\n".join(lines)


def still_tested(rules: Rules) -> list[str]:
    """The ignored features that learnt rules test, as they do until the next fit."""
    tested = {name for rule in rules.rules if not rule.pinned for name in _names(rule)}
    return [name for name in rules.ignored if name in tested]


def _meaning(rule: Rule) -> tuple[str, str | float]:
    """What a rule does. Its spread, its comment and the spelling of its numbers are no part of that."""
    when = rule.when if rule.ranges is None or rule.condition is None else str(sorted(rule.ranges.items()))
    return when, rule.then if rule.constant is None else rule.constant


def _plain(rule: Rule) -> str:
    return str(replace(rule, pinned=False, spread=None))


def _was_pinned(rule: Rule, before: dict[tuple[str, str | float], Rule]) -> bool:
    return _meaning(rule) in before and before[_meaning(rule)].pinned


def _is_fresh(rule: Rule, before: dict[tuple[str, str | float], Rule]) -> bool:
    """Whether the person added, changed or pinned `rule`."""
    return _meaning(rule) not in before or (rule.pinned and not _was_pinned(rule, before))


def _names(rule: Rule) -> set[str]:
    return {name.text.removeprefix("next.") for name in rule.condition.names()} if rule.condition else set()


def _unmatched(gone: Sequence[Rule], new: Sequence[Rule]) -> list[Rule]:
    """The rules that were deleted. The others among `gone` were changed, each into one of `new`."""
    left = list(gone)
    for rule in new:
        akin = [old for old in left if _supersedes(rule, old) or (old.then == rule.then and _names(old) & _names(rule))]
        if akin:
            left.remove(max(akin, key=lambda old: SequenceMatcher(None, old.when, rule.when).ratio()))
    return left


def _supersedes(new: Rule, old: Rule) -> bool:
    """Whether `new` is a second thought on `old`: it tests the same features, and matches some of the same steps."""
    if _names(new) != _names(old):
        return False
    try:
        return any(overlap(a, b) is not None for a in _region(new) for b in _region(old))
    except TooIntricate:
        return new.when == old.when


def _region(rule: Rule) -> list[Box]:
    return region(rule.condition, rule.resting)


def _outside(boxes: list[Box], rules: Sequence[Rule]) -> list[Box]:
    for hole in (hole for rule in rules for hole in _region(rule)):
        boxes = [piece for box in boxes for piece in subtract(box, hole)]
        if len(boxes) > MOST_BOXES:
            raise TooIntricate
    return boxes


def _uncovered(rule: Rule, pins: Sequence[Rule]) -> bool:
    try:
        return bool(_outside(_region(rule), pins))
    except TooIntricate:
        return True


def _elsewhere(learnt: Sequence[Rule], every: Sequence[Rule]) -> str:
    """The condition of a tree's `otherwise` leaf. Pins may cover parts of it, and may have replaced other leaves."""
    moving = [rule for rule in learnt if not rule.resting]
    for others in (moving, every):
        try:
            pieces = _outside(region(None, sees_rests=False), others)
            hull = {name: _hull(pieces, name) for piece in pieces for name in piece}
            apart = all(overlap(hull, box) is None for rule in moving for box in _region(rule))
        except TooIntricate:
            continue
        bounds = {name: bound for name, bound in hull.items() if name != "ended" and bound != Interval()}
        if apart and bounds and all(is_name(name.removeprefix("next.")) for name in bounds):
            return " and ".join(bound.describe(name) for name, bound in bounds.items())
    return f"not ({' or '.join(rule.when for rule in moving)})" if moving else "true"


def _hull(boxes: Sequence[Box], name: str) -> Interval:
    sides = [box.get(name, Interval()) for box in boxes]
    return Interval.between(min(side.start for side in sides), max(side.stop for side in sides))


def _pin(condition: str, value: str, comment: str) -> Rule:
    block = parse(f"reward {{\npin when {condition} -> {value}\n}}", "").statements[0]
    rule = cast(s.When, cast(s.Reward, block).body[0])
    resting = "ended" in {name.text for name in (rule.condition or rule.value).names()}
    return Rule(True, rule.condition, rule.value, None, 0, comment, resting)


def _definitions(base: Rules, saved: Rules, latest: Rules, body: Sequence[Rule]) -> list[str] | None:
    """The `feature` and `ignore` lines of both `saved` and `latest`; None if those of `saved` will do."""
    derived = {name: node for name, node in latest.derived.items() if name in saved.derived or name not in base.derived}
    derived |= {name: node for name, node in saved.derived.items() if node != base.derived.get(name)}
    ignored = [name for name in latest.ignored if name in saved.ignored or name not in base.ignored]
    ignored += [name for name in saved.ignored if name not in (*base.ignored, *ignored)]
    known = {**latest.derived, **saved.derived, **derived}
    nodes = [*derived.values(), *(node for rule in body for node in (rule.condition, rule.value) if node)]
    while nodes:  # a feature stays for as long as something reads it
        for name in (name.text.removeprefix("next.") for name in nodes.pop().names()):
            if name in known and name not in derived:
                derived[name] = known[name]
                nodes.append(known[name])
    if derived == saved.derived and set(ignored) == set(saved.ignored):
        return None
    typed = {
        tokens[1].text: _as_typed(tokens, source_lines(rules.text))
        for rules in (latest, saved)
        for tokens in split_statements(rules.text)
        if tokens and tokens[0].text == "feature" and rules.derived[tokens[1].text] == derived.get(tokens[1].text)
    }
    return [line for name in _in_order_of_use(derived) for line in typed[name]] + [f"ignore {name}" for name in ignored]


def _in_order_of_use(derived: dict[str, s.Expression]) -> Iterator[str]:
    waiting = {name: {each.text.removeprefix("next.") for each in node.names()} for name, node in derived.items()}
    while waiting:
        name = next((name for name, reads in waiting.items() if not reads & waiting.keys()), next(iter(waiting)))
        del waiting[name]
        yield name


def _written(saved: Rules, body: Sequence[Rule], definitions: list[str] | None) -> str:
    """`saved` with these rules, and perhaps these definitions. A comment on lines of its own moves with its rule."""
    source, rules = source_lines(saved.text), iter(saved.rules)
    lines: list[str] = []
    above: dict[tuple[str, str | float], list[str]] = {}
    comments: list[str] | None = None  # None outside the block
    for tokens in split_statements(saved.text):
        first = tokens[0].text if tokens else ""
        written = _as_typed(tokens, source)
        if comments is None:
            if first == "reward":
                comments, written = [], [*(definitions or []), *[""] * bool(definitions), *written]
            lines += [] if definitions is not None and first in ("feature", "ignore") else written
        elif first in ("pin", "when", "otherwise"):
            above[_meaning(next(rules))], comments = comments, []
        elif first == "}":
            for rule in body:
                lines += [*above.pop(_meaning(rule), []), f"{rule} # {rule.comment}" if rule.comment else str(rule)]
            lines += [*(line for orphans in above.values() for line in orphans), *comments, *written]
            comments = None
        elif first:
            comments += written
    return "\n".join(lines)


def _as_typed(tokens: list[Token], source: list[str]) -> list[str]:
    if not tokens:
        return [""]
    first, last = tokens[0].span, tokens[-1].span
    *lines, tail = source[first.line - 1 : last.line]
    return "\n".join([*lines, tail[: last.end - 1]])[first.column - 1 :].split("\n")
