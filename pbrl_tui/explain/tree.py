"""Rules as a diagram, drawn from their text: rules that a threshold keeps apart go under its two sides."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from pbrl_dsl import Interval, Rule
from pbrl_dsl.rules.ranges import ANYTHING, Box
from pbrl_dsl.syntax import nodes as s
from pbrl_tui.explain.evidence import RuleScores

_AND = 2  # how tightly `and` binds


class Branch(NamedTuple):
    test: str
    rule: int | None = None
    """At a leaf, and at its terms: its rule, from 0."""
    branches: tuple["Branch", ...] = ()
    term: int | None = None
    """Below a leaf that pays a formula: one of `RuleScores.terms`."""


class _Leaf(NamedTuple):
    branch: Branch
    ranges: Box
    others: list[str]
    """The parts of its condition that are no range."""


def diagram(scores: RuleScores) -> Branch:
    """Among the branches of one node, the first that matches a step decides it."""
    rules, branches = scores.rules.rules, list[Branch]()
    for _, alike in groupby(enumerate(rules), lambda it: (it[1].pinned, it[1].absorbing, it[1].condition is None)):
        branches += _grouped([_leaf(scores, number, rule) for number, rule in alike], {})
    return Branch(scores.rules.name, None, tuple(branches))


def outline(branch: Branch, indent: str = "") -> Iterator[tuple[str, Branch]]:
    """Every branch below this one, depth first, each with the lines that lead to it."""
    for each in branch.branches:
        last = each is branch.branches[-1]
        yield indent + ("└ " if last else "├ "), each
        yield from outline(each, indent + ("  " if last else "│ "))


def _leaf(scores: RuleScores, number: int, rule: Rule) -> _Leaf:
    terms = (Branch(term.text, number, (), i) for i, (at, term) in enumerate(scores.terms) if at == number)
    leaf, whole = _Leaf(Branch(rule.when, number, tuple(terms)), {}, []), rule.condition
    tests = whole.operands if isinstance(whole, s.Logic) and whole.operators[0] == "and" else [whole] if whole else []
    for test in tests:
        if isinstance(test, s.Comparison) and (ranges := replace(rule, condition=test).ranges):
            leaf.ranges.update({name: leaf.ranges.get(name, ANYTHING) & each for name, each in ranges.items()})
        else:
            leaf.others.append(test.within(_AND))
    return leaf


def _grouped(leaves: Sequence[_Leaf], path: Box) -> Iterator[Branch]:
    """Under the most even cut that passes through none of them, or else as they come."""
    cuts = []
    for name, edge in dict.fromkeys((name, it.start) for leaf in leaves for name, it in leaf.ranges.items()):
        below = [leaf for leaf in leaves if leaf.ranges.get(name, ANYTHING).stop <= edge]
        above = [leaf for leaf in leaves if leaf.ranges.get(name, ANYTHING).start >= edge]
        if below and above and len(below) + len(above) == len(leaves) > 2:
            cuts.append((name, edge, below, above))
    if not cuts:
        yield from (leaf.branch._replace(test=_rest(leaf, path)) if path else leaf.branch for leaf in leaves)
        return
    name, edge, below, above = min(cuts, key=lambda cut: abs(len(cut[2]) - len(cut[3])))
    for side, inside in (
        (Interval.between(ANYTHING.start, edge), below),
        (Interval.between(edge, ANYTHING.stop), above),
    ):
        if len(inside) == 1:
            yield from _grouped(inside, path)
        else:
            yield Branch(
                side.describe(name), None, tuple(_grouped(inside, {**path, name: path.get(name, ANYTHING) & side}))
            )


def _rest(leaf: _Leaf, path: Box) -> str:
    """What is left of a leaf's condition once the tests on the way to it have been passed."""
    tests = []
    for name, own in leaf.ranges.items():
        if (known := path.get(name, ANYTHING)) != own:
            start = ANYTHING.start if own.start == known.start else own.start
            tests.append(Interval.between(start, ANYTHING.stop if own.stop == known.stop else own.stop).describe(name))
    return " and ".join([*leaf.others, *tests]) or "otherwise"
