"""What an edit of learnt rules means: which constraints it makes, and how they join those made meanwhile."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple, TypeVar

from pbrl_dsl import Diagnostic, Rule, Rules
from pbrl_dsl.syntax.nodes import Number
from pbrl_tui.reward.editing.constraints import Comment, Constraints, lines_of, mentioned, plain, reads, split, written
from pbrl_tui.reward.editing.regions import covered, excluding, overlaps
from pbrl_tui.reward.editing.terms import features_of, parse_rules, pin_changes, pinned_terms, substituted

_HEADER = ("pbrl", "env", "horizon", "revision", "features", "names", "info")
_Item = TypeVar("_Item", bound=Hashable)


class Edit(NamedTuple):
    """What saving some text would make the reward."""

    rules: Rules
    constraints: Constraints
    notes: list[str]
    """What was made of the edit, a sentence each."""
    warnings: Sequence[Diagnostic] = ()


def merge(base: Rules, saved: Rules, latest: Rules, constraints: Constraints) -> Edit:
    """A three-way merge: apply the edit that turned `base` into `saved` to `latest`, which has these `constraints`.

    `latest` is `base` unless the editor was stale. If it is `base`, the result pays every step as `saved` does.
    """
    old, new, newest = map(Constraints.of, (base, saved, latest))
    if saved.has_unknowns:  # a form is no reward, so the learnt rules stand until they are fitted to it
        rules = [*(rule for rule in saved.rules if rule.pinned), *(rule for rule in base.rules if not rule.pinned)]
        rules += [replace(base.rules[-1], pinned=False)] * base.rules[-1].pinned
        marked, terms, notes = rules, new.terms, [f"The rules will follow {'your' if new.form else 'no'} form."]
    else:
        rules, marked, notes = _term_edits(base, saved)
        terms = pinned_terms(marked)
    edit = _Pinning(base, saved, rules)
    pins = edit.pins_with(latest, constraints)
    fresh, gone = latest.text == base.text, {_meaning(rule) for rule in edit.gone}
    *learnt, otherwise = marked if fresh else latest.rules
    learnt = [rule for rule in learnt if not rule.pinned and rule not in edit.new and _meaning(rule) not in gone]
    learnt.append(replace(otherwise, pinned=False))

    terms, form = _merged_terms(old.terms, terms, newest.terms), new.form if saved.has_unknowns else constraints.form
    ignored = _three_way(old.ignored, new.ignored, newest.ignored)
    features = _features(
        base, saved, latest, used=[*ignored, *mentioned([*pins, *learnt, *parse_rules(*terms, *form)])]
    )
    redefined = [name for name in constraints.learnt if saved.derived.get(name) not in (None, base.derived.get(name))]
    theirs = {*redefined, *(name for name, formula in saved.derived.items() if set(reads(formula)) & set(redefined))}
    comments = [each._replace(anchor=edit.anchors.get(each.anchor, each.anchor)) for each in new.comments]
    replaced = {**constraints.replaced, **edit.replaced}
    merged = Constraints(
        saved.name if saved.name != base.name else latest.name,
        features,
        ignored,
        tuple(map(written, pins)),
        _three_way(old.comments, comments + edit.comments, newest.comments),
        tuple(name for name in constraints.learnt if name in features and name not in theirs),
        {pin.when: replaced[pin.when] for pin in pins if pin.when in replaced},
        terms,
        form,
    )
    notes += [
        *edit.notes,
        *(f"Ignored from now on: {name}" for name in saved.ignored if name not in base.ignored),
        *(f"No longer ignored: {name}" for name in base.ignored if name not in saved.ignored),
        *(f"Kept as you wrote it from now on: {name}" for name in redefined),
    ]
    header = [each for each in split(saved)[0] if each.anchor in _HEADER and each.code.startswith(each.anchor)]
    if not fresh:
        learnt = substituted(learnt, parse_rules(*terms), same_conditions=bool(form))
    text = merged.layout(header, [line for rule in learnt for line in lines_of(rule, written(rule, evidence=True))])
    return Edit(Rules.parse(text, f"{saved.path}, as merged"), merged, notes)


def _term_edits(base: Rules, saved: Rules) -> tuple[list[Rule], list[Rule], list[str]]:
    """The saved rules without the edits of single terms, the same with those terms pinned, and notes on them."""
    learnt = {_meaning(rule)[0]: rule for rule in base.rules if not rule.pinned}
    without, marked, notes, lifted = [], [], [], set[str]()
    for rule in saved.rules:
        old = None if rule.pinned else learnt.pop(_meaning(rule)[0], None)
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


def _merged_terms(base: Sequence[str], saved: Sequence[str], latest: Sequence[str]) -> tuple[str, ...]:
    """Of two editors' pins on the same features, the later wins."""
    changed = [features_of(rule.terms[0]) for rule in parse_rules(*set(saved) - set(base))]
    theirs = [term for term in latest if term in base or features_of(parse_rules(term)[0].terms[0]) not in changed]
    return _three_way(base, saved, theirs)


class _Pinning:
    """The pins that `saved` makes of `base`. Pins go first, so each is narrowed to the steps that it decides there."""

    def __init__(self, base: Rules, saved: Rules, saved_rules: Sequence[Rule]) -> None:
        self._flags = saved.flags
        self._before = {_meaning(rule): rule for rule in base.rules}
        *rules, otherwise = saved_rules
        self.new = [rule for rule in rules if self._is_new(rule)]
        present = {_meaning(rule) for rule in saved_rules}
        self.gone = [rule for rule in base.rules[:-1] if _meaning(rule) not in present]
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
                self._pin(rule, learnt, _pop_original(rule, deleted) if _meaning(rule) not in self._before else None)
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
        standing = {_meaning(rule) for rule in theirs}
        pins = [pin for pin in self.pins + self.placeholders if _meaning(pin) in standing or not self._was_pinned(pin)]
        conditions, originals = {pin.when for pin in pins if not self._was_pinned(pin)}, set(self.replaced.values())
        following = {_meaning(pin) for pin in self.placeholders}
        for rule in reversed(theirs):
            superseded = rule.when in conditions or constraints.replaced.get(rule.when) in originals
            if superseded and not self._was_pinned(rule) and _meaning(rule) not in map(_meaning, pins):
                self.notes.append(f"In place of what was saved meanwhile: {plain(rule)}")
            elif not (superseded or self._was_pinned(rule)):
                after = (i for i, pin in enumerate(pins) if _meaning(pin) in following or covered(rule, [pin]))
                pins.insert(next(after, len(pins)) if rule.condition else len(pins), rule)
            following.add(_meaning(rule))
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
        return _meaning(rule) in self._before and self._before[_meaning(rule)].pinned

    def _is_new(self, rule: Rule) -> bool:
        """Whether the person added, changed or pinned `rule`."""
        return _meaning(rule) not in self._before or (rule.pinned and not self._was_pinned(rule))


def _meaning(rule: Rule) -> tuple[str, str | float]:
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


def _three_way(base: Sequence[_Item], saved: Sequence[_Item], latest: Sequence[_Item]) -> tuple[_Item, ...]:
    """What either side added, and what neither removed."""
    removed, known = set(base) - set(latest), {*base, *saved}
    return (*(each for each in saved if each not in removed), *(each for each in latest if each not in known))


def _features(base: Rules, saved: Rules, latest: Rules, used: Iterable[str]) -> dict[str, str]:
    """The merged `feature` statements, each after those that it reads. One stays for as long as it is `used`."""
    old, new, newest = (Constraints.of(each).features for each in (base, saved, latest))
    changed = [name for name in new if new[name] != old.get(name)]
    theirs = {name for name in newest if name not in changed}
    unplaced = {*new, *newest}

    def place(names: Iterable[str]) -> Iterator[tuple[str, str]]:
        for name in filter(unplaced.__contains__, names):
            unplaced.remove(name)
            rules, code = (latest, newest) if name in theirs else (saved, new)
            yield from place(reads(rules.derived[name]))
            yield name, code[name]

    return dict(place([*_three_way([*old], [*new], [*newest]), *changed, *used]))
