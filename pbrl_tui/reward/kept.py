"""What a fit keeps of the rules before it: the person's definitions and pins, but not the learner's own features."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from pbrl_dsl import Rules
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.parser import split_statements

LEARNT = "# learnt afresh at each fit"
"""Ends the definition of a merit that is the learner's, not the person's."""


def change_in(merit: str) -> str:
    return f"next.{merit} - {merit}"


def learnt_features(rules: Rules) -> list[str]:
    """The learner's merit and then its progress, if `rules` have them."""
    lines = [tokens for tokens in split_statements(rules.text) if tokens and tokens[0].text == "feature"]
    merits = [tokens[1].text for tokens in lines if tokens[-1].text.rstrip() == LEARNT]
    return merits + [name for name, node in rules.derived.items() if str(node) in map(change_in, merits)]


def legend(rules: Rules) -> list[str]:
    """What the learner's progress means, for a screen that shows rules without their definitions."""
    learnt = learnt_features(rules)
    return [f"{progress} is a step's change in {rules.derived[learnt[0]]}" for progress in learnt[1:]]


def released(kept: Rules) -> Rules:
    """`kept` without the learner's features, unless something of the person's rests on one of them."""
    learnt = learnt_features(kept)
    theirs = [node for name, node in kept.derived.items() if name not in learnt]
    theirs += [node for rule in kept.rules if rule.pinned for node in (rule.condition, rule.value) if node]
    read = {name.text.removeprefix("next.") for node in theirs for name in node.names()}.union(kept.ignored)
    return pins_alone(kept, without=learnt) if learnt and read.isdisjoint(learnt) else kept


def pins_alone(kept: Rules | None, without: Collection[str] = (), added: Sequence[str] = ()) -> Rules:
    """`kept`, paying 0 for each step that no pin decides. It loses the features `without`, and gains lines."""
    rest = [] if kept and kept.rules[-1].pinned else ["otherwise -> 0"]
    return Rules.parse("\n".join([*added, *opening(kept, without), *rest, "}"]), kept.path if kept else "<rules>")


def opening(kept: Rules | None, without: Collection[str] = ()) -> list[str]:
    """The definitions, and the block as far as its last pin."""
    if not kept:
        return ["reward learnt {"]
    source, lines = source_lines(kept.text), [*_definitions(kept, without), "", f"reward {kept.name} {{"]
    for rule in kept.rules:
        if rule.pinned:
            lines += [*_comments_above(source, rule.line), f"{rule} {_comment(rule.comment)}"]
    return lines


def _definitions(kept: Rules, without: Collection[str]) -> Iterator[str]:
    """The `feature` and `ignore` lines as they were typed."""
    source = source_lines(kept.text)
    for statement in split_statements(kept.text):
        if statement and statement[0].text in ("feature", "ignore") and statement[1].text not in without:
            first, last = statement[0].span.line, statement[-1].span.line
            yield from [*_comments_above(source, first), *source[first - 1 : last]]


def _comments_above(source: list[str], line: int) -> list[str]:
    return list(takewhile(lambda text: text.lstrip().startswith("#"), reversed(source[: line - 1])))[::-1]


def _comment(text: str) -> str:
    return f"# {text}" if text else ""
