"""A reward tree as data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Floats, Ints


class Split(NamedTuple):
    """The test at `node`: `feature >= threshold`, or else `feature == threshold`.

    `feature` is a column's name, or `abs(NAME)`.
    """

    node: int
    feature: str
    threshold: float
    equal: bool = False

    def read(self, columns: Mapping[str, Floats], rows: Ints | slice = slice(None)) -> Floats:
        name = self.feature.removeprefix("abs(").removesuffix(")")
        return columns[name][rows] if name == self.feature else np.abs(columns[name][rows])

    def passes(self, columns: Mapping[str, Floats], rows: Ints | slice = slice(None)) -> NDArray[np.bool_]:
        values = self.read(columns, rows)
        return np.equal(values, self.threshold) if self.equal else values >= self.threshold


ENDED = Split(0, "ended", 1.0)
"""The first split wherever episodes terminate."""


class Leaf(NamedTuple):
    value: float
    spread: float = 0.0
    """The standard deviation of the value."""
    rule: int = 0
    """Its place in the rules file, counting from 1."""
    share: float = 0.0
    """The share of recorded steps that it decides."""
    labels: int = 0
    """How many labels compare clips that spend different times in it."""


def children(split: int) -> tuple[int, int]:
    """The nodes that the `split`-th split makes: for the steps that fail its test, and for those that pass."""
    return 2 * split + 1, 2 * split + 2


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. Splits are in order of growth, so the first k of them are a tree too."""

    splits: tuple[Split, ...]
    leaves: dict[int, Leaf]
    """By node."""

    def path(self, node: int) -> list[tuple[Split, bool]]:
        """The splits from the root to `node`, each with whether its test is passed."""
        path = []
        while node:
            index, passed = divmod(node - 1, 2)
            path.append((self.splits[index], bool(passed)))
            node = self.splits[index].node
        return path[::-1]

    def is_absorbing(self, node: int) -> bool:
        """Whether `node` holds absorbing steps."""
        return (ENDED, True) in self.path(node)

    def ranges(self, node: int) -> dict[str, tuple[float, float]]:
        """`low <= feature < high` for each feature that a threshold bounds on the way to `node`."""
        ranges: dict[str, tuple[float, float]] = {}
        for split, passed in self.path(node):
            if split != ENDED and not split.equal:
                low, high = ranges.get(split.feature, (-math.inf, math.inf))
                at = split.threshold
                ranges[split.feature] = (max(low, at), high) if passed else (low, min(high, at))
        return ranges

    def rows(self, columns: Mapping[str, Floats]) -> dict[int, Ints]:
        """The rows of `columns` that reach each leaf."""
        rows = {0: np.arange(len(next(iter(columns.values()))))}
        for index, split in enumerate(self.splits):
            inside = rows.pop(split.node)
            passed = split.passes(columns, inside)
            rows.update(zip(children(index), (inside[~passed], inside[passed]), strict=True))
        return rows

    def rewards(self, columns: Mapping[str, Floats]) -> Floats:
        """Each row's reward. As in the rules, an absorbing state is worth 0 unless the tree speaks of it."""
        rewards = np.zeros(len(columns["ended"]))
        for node, rows in self.rows(columns).items():
            rewards[rows] = self.leaves[node].value
        return rewards if ENDED in self.splits else np.where(columns["ended"] > 0, 0.0, rewards)

    def rescaled(self, origin: float, unit: float) -> Self:
        """The same tree, with values measured from `origin` in units of `unit`."""
        leaves = {
            node: leaf._replace(value=(leaf.value - origin) / unit, spread=leaf.spread / unit)
            for node, leaf in self.leaves.items()
        }
        return replace(self, leaves=leaves)

    def to_record(self) -> dict[str, Any]:
        return {
            "splits": [split._asdict() for split in self.splits],
            "leaves": [{"node": node, **leaf._asdict()} for node, leaf in self.leaves.items()],
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The inverse of `to_record`."""
        leaves = {leaf["node"]: Leaf(*(leaf[name] for name in Leaf._fields)) for leaf in record["leaves"]}
        return cls(tuple(Split(**split) for split in record["splits"]), leaves)


def flat() -> Tree:
    """The tree that knows nothing."""
    return Tree((), {0: Leaf(0.0)})
