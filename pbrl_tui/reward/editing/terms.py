"""Edits of single terms. A pinned term takes the place of whatever is learnt on the same features.

The learner fits the labels as if no term were pinned, and the pins are substituted afterwards. Were the other terms
fitted around a weight that the labels dispute, correlated features would make up the difference, and undo the edit.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import cast

from pbrl_dsl import Rule, Term
from pbrl_dsl.rules.evaluator import CONSTANTS
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.parser import parse


def parse_rules(*lines: str) -> list[Rule]:
    """Rules that are known to be sound, without the file around them."""
    block = cast(s.Reward, parse("\n".join(["reward {", *lines, "}"]), "").statements[0])
    rules = cast(list[s.When], block.body)
    return [Rule.of(each, any(name.text == "ended" for name in each.names())) for each in rules]


def features_of(term: Term) -> frozenset[str]:
    """What tells a term from the others, from fit to fit. Empty for a constant."""
    return frozenset(name.text for name in term.value.names() if name.text not in CONSTANTS)


def pinned(term: Term) -> Term:
    return replace(term, pinned=True, spread=None)


def pinned_terms(rules: Sequence[Rule]) -> tuple[str, ...]:
    """Each pinned term of an unpinned rule, as a rule with that term alone."""
    return tuple(str(rule.with_terms([term])) for rule in rules for term in rule.terms if term.pinned > rule.pinned)


def pin_changes(old: Rule, new: Rule, ignored: Collection[str]) -> tuple[Rule, list[str]] | None:
    """`new`, with a pin on each term that was changed or added and a pin at 0 for each deleted one; and notes on that.

    None if `new` is no edit of the terms of `old`, but another value altogether.
    """
    before, after = ({features_of(term) for term in rule.terms} for rule in (old, new))
    marked = any(term.pinned for term in (*old.terms, *new.terms))
    if not (marked or (old.constant is None and before & after)):
        return None
    was, now = ({term.text: term for term in rule.terms} for rule in (old, new))
    deleted = [term for term in old.terms if term.text not in now and not term.pinned]
    touched = {features_of(term) for term in (*deleted, *new.terms) if term.pinned or term.text not in was.keys() & now}
    terms = [pinned(term) if features_of(term) in touched else term for term in new.terms]
    gone = [term for term in deleted if features_of(term) not in after and features_of(term).isdisjoint(ignored)]
    terms += [pinned(replace(term, weight=0.0, comment="")) for term in gone]
    already = [term for term in old.terms if term.pinned]
    notes = [f"Left to the learner again: {term.text}" for term in already if features_of(term) not in touched]
    notes += [_note(term) for term in terms if term.pinned and term.text not in (each.text for each in already)]
    return (new if tuple(terms) == new.terms else new.with_terms(terms)), notes


def _note(pin: Term) -> str:
    if pin.weight or not pin.factor:
        return f"Pinned the term {pin.text}"
    return f"Deleted the term in {pin.factor}. It is pinned at 0, so that it cannot come back."


def substituted(rules: Sequence[Rule], pins: Sequence[Rule], *, same_conditions: bool) -> list[Rule]:
    """Learnt `rules`, with `pins` in them: rules of one term, under the condition that it was pinned in.

    A pin goes to the rule with its condition. Unless each fit has the `same_conditions`, it also goes to every rule
    with a term on its features; failing those, to the last rule. Pins about absorbing states keep to rules about them.
    """
    if any(pin.absorbing for pin in pins) and not any(rule.absorbing for rule in rules):
        rules = [*parse_rules("when ended -> 0"), *rules]
    places = [[pin for pin in pins if pin.when == rule.when] for rule in rules]
    groups = defaultdict(list)  # the pins on the same features in one rule, which move together
    for pin in [] if same_conditions else pins:
        groups[features_of(pin.terms[0]), pin.absorbing, pin.when].append(pin)
    for (features, absorbing, when), group in groups.items():
        alike = [i for i, rule in enumerate(rules) if rule.absorbing == absorbing and features]
        wanted = [i for i in alike if features in map(features_of, rules[i].terms) or rules[i].when == when]
        for i in wanted or alike[-1:]:
            if all(features_of(pin.terms[0]) != features for pin in places[i]):
                places[i] += group
    return [_with_pins(rule, [pin.terms[0] for pin in own]) for rule, own in zip(rules, places, strict=True)]


def _with_pins(rule: Rule, pins: Sequence[Term]) -> Rule:
    """Each pin stands where the term that it replaces stood, or else at the end."""
    if not pins:
        return rule
    order = [features_of(term) for term in (*rule.terms, *pins)]
    free = [term for term in rule.terms if term.weight and features_of(term) not in map(features_of, pins)]
    return rule.with_terms(sorted([*free, *pins], key=lambda term: order.index(features_of(term))))
