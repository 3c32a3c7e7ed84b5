"""Which rules and terms an edit pins."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from pbrl_dsl import Rule, Rules
from pbrl_dsl.syntax.nodes import Number
from pbrl_tui.reward.editing.constraints import Comment, Constraints, plain, reads
from pbrl_tui.reward.editing.regions import covered, excluding, overlaps
from pbrl_tui.reward.editing.terms import features_of, pin_changes


class Pinning:
    """The pins that `saved` makes of `base`. Pins go first, so each is narrowed to the steps that it decides there."""

    def __init__(self, base: Rules, saved: Rules, saved_rules: Sequence[Rule]) -> None:
        self._flags = saved.flags
        self._before = {meaning(rule): rule for rule in base.rules}
        *rules, otherwise = saved_rules
        self.new = [rule for rule in rules if self._is_new(rule)]
        present = {meaning(rule) for rule in saved_rules}
        self.gone = [rule for rule in base.rules[:-1] if meaning(rule) not in present]
        self.pins: list[Rule] = []
        self.placeholders: list[Rule] = []
        """Pins for the steps of deleted rules and of `otherwise`, which yield to all other pins."""
        self.replaced: dict[str, str] = {}
        self.anchors: dict[str, str] = {}
        """The new condition of each rule that was narrowed."""
        self.comments: list[Comment] = []
        self.notes: list[str] = []

        deleted, learnt = list(self.gone), list[Rule]()
        for rule in rules:
            if rule in self.new or rule.pinned:
                self._pin(rule, learnt, _pop_original(rule, deleted) if meaning(rule) not in self._before else None)
            else:
                learnt.append(rule)
        released = [rule for rule in saved_rules if not rule.pinned and self._was_pinned(rule)]
        released += [rule for rule in deleted if rule.pinned]
        self.notes += [f"Left to the learner again: {plain(rule)}" for rule in released]
        deleted = [rule for rule in deleted if not rule.pinned]

        if not learnt and (self._is_new(otherwise) or len(deleted) > 1):
            self.placeholders.append(replace(otherwise, pinned=True))
            self.notes.append("Every rule is now pinned. Remove the pin before otherwise to let learning go on.")
            return
        for rule in deleted:
            self._delete(rule, otherwise, learnt, saved.ignored)
        if self._is_new(otherwise):
            pin = self._hold(otherwise, learnt, "the steps that were otherwise")
            self.notes.append(f"Pinned: {plain(pin)}")
        elif otherwise.pinned:
            self.placeholders.append(otherwise)

    def pins_with(self, latest: Rules, constraints: Constraints) -> list[Rule]:
        """These pins, less those that `latest` has lifted, and with those that it has gained.

        Of two versions of one rule the later wins. Elsewhere the later pin comes first, unless it would hide the other.
        """
        theirs = [rule for rule in latest.rules if rule.pinned]
        standing = {meaning(rule) for rule in theirs}
        pins = [pin for pin in self.pins + self.placeholders if meaning(pin) in standing or not self._was_pinned(pin)]
        conditions, originals = {pin.when for pin in pins if not self._was_pinned(pin)}, set(self.replaced.values())
        following = {meaning(pin) for pin in self.placeholders}
        for rule in reversed(theirs):
            superseded = rule.when in conditions or constraints.replaced.get(rule.when) in originals
            if superseded and not self._was_pinned(rule) and meaning(rule) not in map(meaning, pins):
                self.notes.append(f"In place of what was saved meanwhile: {plain(rule)}")
            elif not (superseded or self._was_pinned(rule)):
                after = (i for i, pin in enumerate(pins) if meaning(pin) in following or covered(rule, [pin]))
                pins.insert(next(after, len(pins)) if rule.condition else len(pins), rule)
            following.add(meaning(rule))
        return pins

    def _pin(self, rule: Rule, above: Sequence[Rule], original: Rule | None) -> None:
        if above and covered(rule, above):
            self.comments.append(Comment(f"# never fired, below the learnt rules: {plain(rule)}", "}", inline=False))
            self.notes.append(f"Made a comment, since it can never fire: {plain(rule)}. Move it to the top.")
            return
        pin = replace(excluding(rule, above, self.pins, self._flags), pinned=True)
        self.pins.append(pin)
        self.anchors[rule.when] = pin.when
        if original:
            self.replaced[pin.when] = original.when
        if pin.when != rule.when:
            self.notes.append(f"Pinned: {plain(pin)}. The rules above keep their steps; at the top it would get all.")
        elif rule in self.new:
            self.notes.append(f"Pinned: {plain(pin)}")

    def _delete(self, rule: Rule, otherwise: Rule, learnt: Sequence[Rule], ignored: Sequence[str]) -> None:
        unused = [name for name in reads(rule.condition) if name in ignored]
        if unused or covered(rule, [*self.pins, *learnt]):
            why = f"{unused[0]} is ignored" if unused else "other rules cover its steps"
            self.notes.append(f"Deleted: {plain(rule)}. It needs no pin while {why}.")
            return
        value = Number(rule.value.span, "0") if rule.absorbing else otherwise.value
        why = f"holds the place of a rule that you deleted: it gave {rule.then}"
        self._hold(replace(rule, value=value), learnt, why)
        self.notes.append(f"Deleted: {plain(rule)}. A pin keeps its steps at {value}, so that it cannot come back.")

    def _hold(self, rule: Rule, learnt: Sequence[Rule], why: str) -> Rule:
        pin = excluding(rule, learnt, self.pins + self.placeholders, self._flags)
        self.placeholders.append(replace(pin, pinned=True, spread=None, notes=()))
        self.replaced[pin.when] = rule.when
        self.comments.append(Comment(f"# {why}", pin.when, inline=True))
        return pin

    def _was_pinned(self, rule: Rule) -> bool:
        return meaning(rule) in self._before and self._before[meaning(rule)].pinned

    def _is_new(self, rule: Rule) -> bool:
        """Whether the person added, changed or pinned `rule`."""
        return meaning(rule) not in self._before or (rule.pinned and not self._was_pinned(rule))


def term_edits(base: Rules, saved: Rules) -> tuple[list[Rule], list[Rule], list[str]]:
    """The saved rules without the edits of single terms, the same with those terms pinned, and notes on them."""
    learnt = {meaning(rule)[0]: rule for rule in base.rules if not rule.pinned}
    without, marked, notes, lifted = [], [], [], set[str]()
    for rule in saved.rules:
        old = None if rule.pinned else learnt.pop(meaning(rule)[0], None)
        edited = old and pin_changes(old, rule, saved.ignored)
        if edited and rule.condition and any(term.pinned and not features_of(term) for term in edited[0].terms):
            rule, edited = replace(rule, pinned=True), None  # a constant means nothing apart from its condition
        without.append(old if old and edited else rule)
        marked.append(edited[0] if edited else rule)
        notes += edited[1] if edited else []
        lifted |= _pinned(old) - _pinned(marked[-1]) if old else set()
    for i, rule in enumerate(marked):  # a refit may have copied a pin to several rules, and it goes from all at once
        if lifted & _pinned(rule) and not rule.pinned:
            marked[i] = rule.with_terms([replace(t, pinned=t.pinned and t.text not in lifted) for t in rule.terms])
    return without, marked, notes


def _pinned(rule: Rule) -> set[str]:
    return {term.text for term in rule.terms if term.pinned}


def meaning(rule: Rule) -> tuple[str, str | float]:
    """What a rule does. Its spread, its comment and the spelling of its numbers are no part of that."""
    when = rule.when if rule.ranges is None or rule.condition is None else str(sorted(rule.ranges.items()))
    return when, rule.then if rule.constant is None else rule.constant


def _pop_original(rule: Rule, gone: list[Rule]) -> Rule | None:
    """Take from `gone` the rule that was changed into `rule`, if one is alike enough."""
    tested, alike = set(reads(rule.condition)), []
    for old in gone:
        before = set(reads(old.condition))
        if (before == tested and overlaps(old, rule)) or (old.then == rule.then and before & tested):
            alike.append(old)
    original = max(alike, key=lambda old: SequenceMatcher(None, old.when, rule.when).ratio(), default=None)
    return original and gone.pop(gone.index(original))
