"""The terms that a formula may have, and the limits that stop them from paying without bound."""

import math
from collections.abc import Iterator

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.decimals import shortest
from pbrl_tui.reward.rule_list import Factor
from pbrl_tui.reward.smooth.grid import edges_of

KNOTS = 12
MIN_WIDTH = 0.03
"""A knot leaves this share of the range on each side. A narrower slope is an edge in disguise."""
TAIL = 0.05
"""A centre has at least this share of the steps on each side. Further out, the term is a slope in disguise."""


def factors_of(axis: Axis, values: Floats) -> Iterator[Factor]:
    """x, min(x, t), max(x, t), |x - t| and (x - t)². A change stays linear, so that no cycle of states earns by it."""
    if axis.level is not None or np.ptp(values) == 0:
        return
    plain = Factor(axis._replace(absolute=False), 1) if axis.absolute and not axis.change else Factor(axis)
    yield plain
    if axis.change or len(knots := edges_of(values, KNOTS).tolist()) < 2:
        return
    margin = MIN_WIDTH * np.ptp(values)
    inner = [knot for knot in knots if values.min() + margin < knot < values.max() - margin]
    yield from (plain._replace(low=knot) for knot in inner)
    yield from (plain._replace(high=knot) for knot in inner)
    if not axis.absolute and np.abs(values).max() < 1e100:
        low, high = np.quantile(values, [TAIL, 1 - TAIL])
        centres = [centre for centre in dict.fromkeys([0.0, *knots]) if low <= centre <= high]
        yield from (Factor(axis, power, centre) for power in (1, 2) for centre in centres)


def unbounded(factor: Factor, positive: bool) -> bool:
    """Whether a weight of this sign pays ever more as the feature goes beyond anything seen."""
    if positive:
        return factor.high == math.inf
    axis = factor.axis
    is_norm = axis.definition is not None and len(axis.definition.left) > 1
    return factor.low == -math.inf and not (factor.power or axis.absolute or is_norm)


def bounded(factor: Factor, positive: bool, seen: Floats) -> Factor:
    """`factor`, held at the best of the values that it was `seen` to take, or a short number just beyond."""
    if not unbounded(factor, positive):
        return factor
    sign, slack = (1 if positive else -1), np.ptp(seen) / 20
    best = float((sign * seen).max())
    limit = sign * shortest(float(np.nextafter(best, -math.inf)), best + slack) + 0.0
    return factor._replace(high=limit) if positive else factor._replace(low=limit)


def knots(factor: Factor) -> int:
    return math.isfinite(factor.low) + math.isfinite(factor.high) + (factor.centre != 0)


def numbers(factor: Factor, positive: bool) -> int:
    """How many numbers a reader finds in a term with this factor, once it is bounded."""
    return 1 + knots(factor) + unbounded(factor, positive) + (factor.power == 2)
