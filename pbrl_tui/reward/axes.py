"""The measurements of a step that a learnt rule may test, or pay for."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats

Columns = Mapping[str, Floats]
MAX_ACTIONS = 32


class Interaction(NamedTuple):
    """The Euclidean norm of the features `left`, less those in `right` if it has any. A lone difference has a sign."""

    left: tuple[str, ...]
    right: tuple[str, ...] = ()
    squared: bool = False

    def read(self, columns: Columns, prefix: str = "") -> Floats:
        parts = [columns[prefix + name] for name in self.left]
        parts = [part - columns[prefix + name] for part, name in zip(parts, self.right, strict=False)] or parts
        if len(parts) == 1:
            return parts[0]
        squares = reduce(np.add, map(np.square, parts))
        return np.asarray(squares if self.squared else np.sqrt(squares))

    def __str__(self) -> str:
        parts = [f"{a} - {b}" for a, b in zip(self.left, self.right, strict=False)] or self.left
        return parts[0] if len(parts) == 1 else f"hypot({', '.join(parts)}){' ** 2' * self.squared}"


class Axis(NamedTuple):
    """A feature, its `absolute` value, the `change` in either over a step, or whether it equals `level`."""

    feature: str
    level: float | None = None
    absolute: bool = False
    change: bool = False
    definition: Interaction | None = None
    """Of a feature that the learner has added."""

    @property
    def name(self) -> str:
        after, before = (f"abs({each})" if self.absolute else each for each in (f"next.{self.feature}", self.feature))
        return f"{after} - {before}" if self.change else before

    @property
    def reads(self) -> tuple[str, ...]:
        return self.definition.left + self.definition.right if self.definition else (self.feature,)

    def read(self, columns: Columns) -> Floats:
        def at(prefix: str) -> Floats:
            column = self.definition.read(columns, prefix) if self.definition else columns[prefix + self.feature]
            return np.abs(column) if self.absolute else column

        values = at("next.") - at("") if self.change else at("")
        return values if self.level is None else np.equal(values, self.level).astype(np.float64)

    def straddles(self, columns: Columns) -> bool:
        """Whether it is often on each side of zero, so that its absolute value is something else to go by."""
        values = self.read(columns)
        return bool(min(np.mean(values < 0), np.mean(values > 0)) > 0.1)


def axes_of(columns: Columns, features: Sequence[str], actions: Collection[str] = ()) -> list[Axis]:
    """An axis for each feature that varies. A discrete action has no order, so it gets one for each of its values."""
    axes = []
    for name in features:
        column = columns[name]
        if not len(column) or column.min() == column.max():
            continue
        discrete = is_action(name, actions) and np.array_equal(column, column.round())
        if discrete and len(levels := np.unique(column).tolist()) <= MAX_ACTIONS:
            axes += [Axis(name, level) for level in (levels[1:] if len(levels) == 2 else levels)]
        else:
            axes.append(Axis(name))
    return axes


def is_action(name: str, actions: Collection[str]) -> bool:
    return name in actions or name.split("_")[0] == "action"
