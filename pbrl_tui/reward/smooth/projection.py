"""The shortest rules that stand in for a reward.

First, a sum of terms and boxes is selected, as in RuleFit (Friedman and Popescu, 2008). Then each box becomes a rule,
and each rule selects its own terms from those. Errors count both step by step and in the order of episodes.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.rule_list import Box, Factor, LearntRule, RuleList, Side, Term
from pbrl_tui.reward.smooth.selection import select
from pbrl_tui.reward.smooth.terms import bounded, factors_of, knots, numbers

MAX_STRETCHES = 200
ORDER = 1.0
"""The weight of errors in order, beside errors in the step reward."""
FINEST, UNCERTAIN_FINEST = 0.3, 5.0
"""Returns within this many standard deviations need no order; this many more per root of uncertainty."""
MAX_TERMS = 12
MIN_Z = 1.5
KNOT = 0.1
"""A knot or threshold is free to chase noise, so it costs this share of the posterior variance besides."""
INCUMBENT = 0.5
"""What the last fit's rules already say costs this share of its price."""


class Draft(NamedTuple):
    rules: RuleList
    score: float
    numbers: int
    explained: float


class Part(NamedTuple):
    """A factor within a box, or a constant."""

    box: Box
    factor: Factor | None = None

    def to_record(self) -> dict[str, Any]:
        sides = [[axis.name, axis.level, *rest] for axis, *rest in self.box.sides]
        factor = self.factor and [self.factor.axis.name, *map(str, self.factor[1:])]  # JSON has no infinity
        return {"ended": self.box.ended, "sides": sides, "factor": factor}

    @classmethod
    def from_records(cls, records: Iterable[Mapping[str, Any]], axes: Iterable[Axis]) -> Iterator[Self]:
        """Those that speak only of `axes`."""
        known = {(axis.name, axis.level): axis for axis in axes}
        for each in records:
            with suppress(KeyError):
                sides = tuple(Side(known[name, level], *rest) for name, level, *rest in each["sides"])
                name, power, *rest = each["factor"] or (None, 0)
                yield cls(Box(each["ended"], sides), name and Factor(known[name, None], int(power), *map(float, rest)))


@dataclass(frozen=True)
class Projection:
    sample: PreferenceDataset
    weights: Floats
    """(rows,) how much each counts."""
    draws: Floats
    """(1 + draws, rows) the mean reward, then draws from its posterior, less that mean."""
    price: float
    """Of each number, as a share of the reward's variance."""
    seen: PreferenceDataset
    """The rows beyond which no term may pay more."""
    incumbents: Collection[Part] = ()
    uncertainty: float = 0.0

    def embed(self, values: Floats) -> Floats:
        """(..., rows) functions of a step, as vectors whose squared distances are the loss."""
        starts, contrasts = self._contrasts
        sums = np.add.reduceat(values * self._steps, starts, axis=-1)
        return np.concatenate([values * np.sqrt(self.weights / self.weights.sum()), sums @ contrasts], axis=-1)

    @property
    def _z(self) -> float:
        """Among p features, the best that does not matter has a z of about √(2 log p) (Foster and George, 1994)."""
        return float(np.sqrt(max(MIN_Z**2, 2 * np.log(len(self.sample.axes) / 4))))

    @cached_property
    def _steps(self) -> Floats:
        sample = self.sample
        steps = np.where(sample.ended, np.minimum(sample.weights, sample.totals().max(initial=1)), sample.weights)
        return np.asarray(steps / steps.sum())

    @cached_property
    def _contrasts(self) -> tuple[Ints, Floats]:
        """The first rows of stretches, which are episodes cut where clips are, and a map of their returns.

        It gives the differences between stretches that are near in rank, each over the spacing of the returns around
        it. So its error counts the stretches that are put out of order.
        """
        sample = self.sample
        cut = (np.diff(sample.segment, prepend=-1) > 0) & ~sample.ended
        starts = np.flatnonzero(cut | (np.diff(sample.episode, prepend=-1) > 0))
        starts = starts[:: -(-len(starts) // MAX_STRETCHES)]
        returns = np.add.reduceat(self.draws[0] * self._steps, starts) / self.draws[0].std()
        order, count = np.argsort(returns, kind="stable"), len(returns)
        rank, reach = np.arange(count), max(count // 10, 1)
        spacing = returns[order[np.minimum(rank + reach, count - 1)]] - returns[order[np.maximum(rank - reach, 0)]]
        spacing += (FINEST + UNCERTAIN_FINEST * np.sqrt(self.uncertainty)) * max(returns.std(), 0.03 / count)
        step = reach // 2 + 1
        near = order[np.where(rank + step < count, rank + step, np.maximum(rank - step, 0))]
        return starts, (np.eye(count)[:, order] - np.eye(count)[:, near]) * np.sqrt(ORDER / count) / spacing

    @cached_property
    def roots(self) -> list[Box]:
        return [Box(bool(ended)) for ended in np.unique(self.sample.ended)[::-1]]

    @cached_property
    def _targets(self) -> tuple[Floats, float]:
        """The embedded draws, in a unit that gives the centred mean a norm of 1, and that unit.

        A draw's part along the mean is taken out: the scale of a reward changes no order.
        """
        targets, one = self.embed(self.draws), self.embed(np.ones((1, len(self.weights))))
        centred = _without(one, targets[:1])[0]
        unit = float(np.linalg.norm(centred))
        targets[1:] -= np.outer(targets[1:] @ centred / unit**2, targets[0])
        return targets / unit, unit

    def additive(self, axes: Sequence[Axis], boxes: Sequence[Box]) -> Iterator[tuple[list[Part], list[float]]]:
        """The best sum of terms on `axes`, tests of their levels, and `boxes`, with its loss at each size.

        If it has an edge, then also the best sum that has none.
        """
        columns = self.sample.columns
        wider = [box.without(side) for box in boxes for side in box.sides]
        parts = [*self.incumbents, *(Part(box) for box in dict.fromkeys([*boxes, *wider]) if box.sides)]
        values = [_read(part, self.sample) for part in parts]
        for root in self.roots:
            inside = root.holds(columns)
            for axis in axes:
                x = axis.read(columns)
                for factor in factors_of(axis, x[inside]):
                    parts.append(Part(root, factor))
                    values.append(factor.of(x))
                if axis.level is not None:
                    parts.append(Part(root.within(Side(axis, 1.0, above=True))))
                    values.append(x)
        phases = {root.ended: root.holds(columns) for root in self.roots}
        table = np.array(values, np.float64).reshape(len(parts), len(self.weights))
        table = _standardised(table, self.sample.ended == np.array([part.box.ended for part in parts])[:, None])[0]
        constants = self.embed(np.array(list(phases.values()), np.float64))
        prices = self._prices(parts)
        targets = _without(constants, self._targets[0])
        embedded = _without(constants, self.embed(table))
        edges = np.array([any(side.axis.level is None for side in part.box.sides) for part in parts], bool)
        for allowed in (prices, np.where(edges, np.inf, prices)):
            chosen, curve = select(embedded, allowed, targets, self._z, MAX_TERMS)
            yield [parts[index] for index in chosen], [float(targets[0] @ targets[0] - each) for each in curve]
            if not edges[chosen].any():
                return

    def rules(self, parts: Sequence[Part], most_rules: int, most_numbers: float) -> Draft:
        """A rule for each box among `parts` that pays its price, and for each overlap of two boxes that does."""
        terms = [part for part in parts if part.factor]
        boxes = [self._smaller_side(part.box) for part in parts if not part.factor]
        best = self._draft(boxes, terms)
        for first, second in combinations(list(boxes), 2):
            inside = first.holds(self.sample.columns), second.holds(self.sample.columns)
            if 0 < np.sum(inside[0] & inside[1]) < min(map(np.sum, inside)):
                both = Box(first.ended, tuple(dict.fromkeys(first.sides + second.sides)))
                if (draft := self._draft([*boxes, both], terms)).score > best.score:
                    best, boxes = draft, [*boxes, both]
        while boxes:
            fewer = {box: self._draft([other for other in boxes if other != box], terms) for box in boxes}
            box = max(fewer, key=lambda box: fewer[box].score)
            if fewer[box].score < best.score and len(best.rules.rules) <= most_rules:
                break
            best, boxes = fewer[box], [other for other in boxes if other != box]
        if best.numbers > most_numbers:
            dearer = replace(self, price=1.5 * self.price)
            return dearer.rules([*terms, *map(Part, boxes)], most_rules, most_numbers)
        return best._replace(rules=_best_stated(best.rules, self.sample))

    def _smaller_side(self, box: Box) -> Box:
        sides = [box, box.complement()] if len(box.sides) == 1 else [box]
        return min(sides, key=lambda each: self.weights[each.holds(self.sample.columns)].sum())

    def _draft(self, boxes: Sequence[Box], terms: Sequence[Part]) -> Draft:
        """A rule for each of `boxes`, the smallest first, and one for the rest. Each selects among `terms`."""
        columns, (targets, unit) = self.sample.columns, self._targets
        regions = dict(self._regions(boxes))
        inside = np.array(list(regions.values()))
        parts = [Part(box, term.factor) for box in regions for term in terms if term.box.ended == box.ended]
        table = np.array([part.factor.read(columns) for part in parts if part.factor]).reshape(-1, inside.shape[1])
        table, centres, sizes = _standardised(table, inside[[list(regions).index(part.box) for part in parts]])
        constants, embedded = self.embed(inside.astype(np.float64)), self.embed(table)
        prices = self._prices(parts)
        found = select(_without(constants, embedded), prices, _without(constants, targets), self._z, 2 * MAX_TERMS)

        design = np.vstack([constants, embedded[found.chosen]])
        weights = np.linalg.solve(design @ design.T, design @ targets.T)
        explained = 1 - float(np.sum((targets[0] - weights[:, 0] @ design) ** 2))
        lost = np.sum(_without(design, targets) ** 2, axis=1)
        score = -lost[0] + self._z**2 * lost[1:].sum() / max(len(lost) - 1, 1)
        levels, slopes = np.split(weights * unit, [len(regions)])
        levels[:, 1:] -= (inside @ self.weights / self.weights.sum()) @ levels[:, 1:]  # leads over the average step
        rules, count = [], 0
        for (box, _), level in zip(regions.items(), levels, strict=True):
            own, constant = [], level[0]
            for index, slope in zip(found.chosen, slopes / sizes[found.chosen, None], strict=True):
                if (part := parts[index]).box == box and part.factor:
                    own.append(Term(float(slope[0]), _spread(slope), self._bounded(part.factor, slope[0] > 0, box)))
                    constant -= slope[0] * centres[index]
                    score -= prices[int(slope[0] > 0), index]
                    count += numbers(part.factor, slope[0] > 0)
            rules.append(LearntRule(box, (*own, Term(float(constant), 0.0 if own else _spread(level)))))
            score -= self._prices([Part(box)])[0, 0]
            count += 1 + len(box.sides)
        return Draft(RuleList(tuple(rules)), float(score), count, explained)

    def _regions(self, boxes: Sequence[Box]) -> Iterator[tuple[Box, Mask]]:
        """The boxes in their order as rules, each with the rows that it decides, if there are any."""
        inside = {box: box.holds(self.sample.columns) for box in [*boxes, *self.roots]}
        left = np.ones(len(self.weights), bool)
        for box in sorted(inside, key=lambda box: (not box.ended, not box.sides, self.weights @ inside[box])):
            rest = left & inside[Box(box.ended)] & ~inside[box]
            if (left & inside[box]).any() and (rest.any() or not box.sides):
                yield box, left & inside[box]
                left = left & ~inside[box]

    def _bounded(self, factor: Factor, positive: bool, box: Box) -> Factor:
        rows = self.seen if (self.seen.ended == box.ended).any() else self.sample
        seen = factor.read(rows.columns)[rows.ended == box.ended]
        return factor if np.isin(seen, (-1, 0, 1)).all() else bounded(factor, positive, seen)

    def _prices(self, parts: Sequence[Part]) -> Floats:
        """(2, parts) with a negative weight, and with a positive one. A rule costs one number more than it has."""
        counts = [[numbers(f, up) if f else 2 + len(box.sides) for box, f in parts] for up in (False, True)]
        said = [(factor or box) in self._said for box, factor in parts]
        placed = np.array([knots(factor) if factor else len(box.sides) for box, factor in parts])
        prices = self.price * np.array(counts) + KNOT * self._variance * placed
        return np.asarray(prices * np.where(said, INCUMBENT, 1))

    @cached_property
    def _variance(self) -> float:
        deviations = _without(self.embed(np.ones((1, len(self.weights)))), self._targets[0][1:])
        return float(np.sum(deviations**2) / max(len(deviations), 1))

    @cached_property
    def _said(self) -> set[Factor | Box]:
        return {each for box, factor in self.incumbents for each in ([factor] if factor else [box, box.complement()])}


def _best_stated(rules: RuleList, rows: PreferenceDataset) -> RuleList:
    """The same reward, with the last two rules exchanged if `otherwise` would pay a constant that is the best."""
    *earlier, last = rules.rules
    if len(last.terms) > 1 or not earlier or earlier[-1].box.ended:
        return rules
    if rules.rewards(rows.columns)[~rows.ended].max() > last.terms[0].weight:
        return rules
    *earlier, before = earlier
    return RuleList((*earlier, last._replace(box=before.box.complement()), before._replace(box=last.box)))


def _read(part: Part, rows: PreferenceDataset) -> Floats:
    return part.factor.read(rows.columns) if part.factor else part.box.holds(rows.columns).astype(np.float64)


def _standardised(table: Floats, inside: Mask) -> tuple[Floats, Floats, Floats]:
    """In place, each row of `table` where it is `inside`, less its mean there and over its greatest size; and those."""
    centres = np.einsum("ij,ij->i", table, inside) / np.maximum(inside.sum(axis=1), 1)
    table -= centres[:, None]
    table *= inside
    sizes = np.maximum(table.max(axis=1, initial=0), -table.min(axis=1, initial=0))
    sizes[sizes <= 1e-13 * np.abs(centres)] = np.inf
    table /= sizes[:, None]
    return table, centres, sizes


def _without(basis: Floats, vectors: Floats) -> Floats:
    """`vectors` less their projections on the span of `basis`."""
    return np.asarray(vectors - np.linalg.solve(basis @ basis.T, basis @ vectors.T).T @ basis)


def _spread(draws: Floats) -> float:
    return float(np.hypot.reduce(draws[1:], initial=0) / np.sqrt(max(len(draws) - 1, 1)))
