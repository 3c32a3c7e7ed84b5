"""What an edit of learnt rules means: which constraints it makes, and how they join those made meanwhile."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from pbrl_dsl import Diagnostic, Rules
from pbrl_tui.reward.editing.constraints import Constraints, lines_of, mentioned, reads, split, written
from pbrl_tui.reward.editing.pins import Pinning, meaning, term_edits
from pbrl_tui.reward.editing.terms import features_of, parse_rules, pinned_terms, substituted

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
        *tested, otherwise = base.rules
        rules = [rule for rule in saved.rules if rule.pinned] + [rule for rule in tested if not rule.pinned]
        rules = marked = [*rules, replace(otherwise, pinned=False)]
        terms, form, notes = new.terms, new.form, [f"The rules will follow {'your' if new.form else 'no'} form."]
    else:
        rules, marked, notes = term_edits(base, saved)
        terms, form = pinned_terms(marked), constraints.form
    edit = Pinning(base, saved, rules)
    pins, terms = edit.pins_with(latest, constraints), _merged_terms(old.terms, terms, newest.terms)

    stale, gone = latest.text != base.text, {meaning(rule) for rule in edit.gone}
    *learnt, otherwise = latest.rules if stale else marked
    learnt = [rule for rule in learnt if not rule.pinned and rule not in edit.new and meaning(rule) not in gone]
    learnt.append(replace(otherwise, pinned=False))
    if stale:
        learnt = substituted(learnt, parse_rules(*terms), same_conditions=bool(form))

    ignored = _three_way(old.ignored, new.ignored, newest.ignored)
    used = [*ignored, *mentioned([*pins, *learnt, *parse_rules(*terms, *form)])]
    features = _features(base, saved, latest, used)
    redefined = [name for name in constraints.learnt if saved.derived.get(name) not in (None, base.derived.get(name))]
    taken_over = {name for name, formula in saved.derived.items() if {name, *reads(formula)} & set(redefined)}
    comments = [each._replace(anchor=edit.anchors.get(each.anchor, each.anchor)) for each in new.comments]
    replaced = {**constraints.replaced, **edit.replaced}
    merged = Constraints(
        name=saved.name if saved.name != base.name else latest.name,
        features=features,
        ignored=ignored,
        pins=tuple(map(written, pins)),
        comments=_three_way(old.comments, comments + edit.comments, newest.comments),
        learnt=tuple(name for name in constraints.learnt if name in features and name not in taken_over),
        replaced={pin.when: replaced[pin.when] for pin in pins if pin.when in replaced},
        terms=terms,
        form=form,
    )
    notes += [
        *edit.notes,
        *(f"Ignored from now on: {name}" for name in saved.ignored if name not in base.ignored),
        *(f"No longer ignored: {name}" for name in base.ignored if name not in saved.ignored),
        *(f"Kept as you wrote it from now on: {name}" for name in redefined),
    ]
    header = [each for each in split(saved)[0] if each.anchor in _HEADER and each.code.startswith(each.anchor)]
    text = merged.layout(header, [line for rule in learnt for line in lines_of(rule, written(rule, evidence=True))])
    return Edit(Rules.parse(text, f"{saved.path}, as merged"), merged, notes)


def _merged_terms(base: Sequence[str], saved: Sequence[str], latest: Sequence[str]) -> tuple[str, ...]:
    """Of two editors' pins on the same features, the later wins."""
    changed = [features_of(rule.terms[0]) for rule in parse_rules(*set(saved) - set(base))]
    theirs = [term for term in latest if term in base or features_of(parse_rules(term)[0].terms[0]) not in changed]
    return _three_way(base, saved, theirs)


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
