"""Rules as a diagram."""

from collections.abc import Iterator
from typing import NamedTuple

from pbrl_dsl import Interval
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.reward.tree import ENDED, Split, Tree, children


class Branch(NamedTuple):
    test: str
    rule: int | None = None
    """At a leaf: its rule, from 0."""
    branches: tuple["Branch", ...] = ()
    term: int | None = None
    """Below a leaf that pays a formula: one of `RuleScores.terms`."""


def diagram(scores: RuleScores, tree: Tree | None) -> Branch:
    """The pins, then the tree that the other rules were written from. Rules with no tree are a list: the first wins."""
    rules = scores.rules

    def leaf(test: str, rule: int) -> Branch:
        terms = (Branch(term.text, rule, (), i) for i, (at, term) in enumerate(scores.terms) if at == rule)
        return Branch(test, rule, tuple(terms))

    listed = [leaf(rule.when, number) for number, rule in enumerate(rules.rules)]
    if tree is None or not tree.splits:
        return Branch(rules.name, None, tuple(listed))
    splits = {split.node: (split, children(index)) for index, split in enumerate(tree.splits)}

    def below(node: int) -> Iterator[Branch]:
        split, sides = splits[node]
        for side, passed in zip(sides, (False, True), strict=True):
            if side in splits:
                yield Branch(_test(split, passed), None, tuple(below(side)))
            elif tree.leaves[side].rule:
                yield leaf(_test(split, passed), tree.leaves[side].rule - 1)

    learnt = {each.rule - 1 for each in tree.leaves.values()}
    return Branch(rules.name, None, (*(each for each in listed if each.rule not in learnt), *below(0)))


def outline(branch: Branch, indent: str = "") -> Iterator[tuple[str, Branch]]:
    """Every branch below this one, depth first, each with the lines that lead to it."""
    for each in branch.branches:
        last = each is branch.branches[-1]
        yield indent + ("└ " if last else "├ "), each
        yield from outline(each, indent + ("  " if last else "│ "))


def _test(split: Split, passed: bool) -> str:
    if split == ENDED:
        return "ended" if passed else "not ended"
    if split.equal:
        return f"{split.feature} {'==' if passed else '!='} {split.threshold:g}"
    return (Interval(low=split.threshold) if passed else Interval(high=split.threshold)).describe(split.feature)
