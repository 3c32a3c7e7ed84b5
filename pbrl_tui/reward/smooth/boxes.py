"""The search for sharp edges: boxes of steps whose reward differs from that of their surroundings.

Smooth shapes imitate an edge well enough to hide most of what its box would gain. So the likeliest boxes are tried
even on weak evidence, and judged only once the rest of the model has adapted to them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.rule_list import Box, Side
from pbrl_tui.reward.smooth.grid import Binned, Grid
from pbrl_tui.reward.smooth.model import Model

MIN_ROUNDS, ROUNDS = 2, 5
PARENTS = 7
TRIED_AT_ONCE = 2
# In nats of evidence:
FIRST_SIDE, FURTHER_SIDE = 3.0, 2.0
"""What a box must earn to stay."""
MIN_GAIN = -3.0
"""What it must promise to be tried."""
CAUTION = 0.1
"""What a side may give up to leave doubtful steps out of the better region."""
CELLS, COARSEST = 150_000, 8
"""With more clips times thresholds than this, new sides are sought among fewer thresholds, and adjusted afterwards."""
CACHED_CELLS = 2**22


def box_search(model: Model, rows: Binned, seeds: Sequence[Box]) -> Iterator[Model]:
    """`model` after each round of adding, moving and dropping boxes. New sides are first tried on `seeds`."""
    cells = len(rows.dataset.known) * len(rows.grid)
    coarse = rows.coarser(min(cells // CELLS + 1, COARSEST)) if cells >= CELLS else rows
    counts = lru_cache(CACHED_CELLS * len(rows.grid) // len(coarse.grid) // cells)(partial(_counts, coarse))
    tried: set[Box] = set()
    new: list[Box] = []
    for round_ in range(ROUNDS + 1):
        worth = _worth(model)
        boxes: dict[Box, Box | None] = {_adjusted(box, model, rows): box for box in _survivors(worth)}
        paying = (
            round_ < MIN_ROUNDS or any(worth[box] > 0 for box in new) or any(box != old for box, old in boxes.items())
        )
        new = []
        if paying and round_ < ROUNDS:
            roots = [seed for seed in seeds if not seed.sides]
            wider = [box.without(side) for box in boxes for side in box.sides]
            parents = list(dict.fromkeys([*roots, *boxes, *wider, *seeds]))[:PARENTS]
            tried.update(boxes)
            new = _promising(model, parents, counts, coarse.grid, tried)
            tried.update(new)
            boxes.update(dict.fromkeys(new))
        if boxes.keys() == worth.keys():
            break
        yield (model := model.with_boxes(boxes))


def score(model: Model) -> float:
    """How well `model` predicts each label from the others, less the price of its boxes as far as it leans on them."""
    support = model.posterior.bayes_factors
    prices = sum(np.clip(support[at], 0, _price(box)) for box, at in model.boxes.items())
    return float(model.posterior.sites.loo_score - prices)


def _counts(rows: Binned, box: Box) -> Floats:
    """(clips, bins) each clip's steps that are inside `box`, and at or above each bin."""
    dataset = rows.dataset
    within = rows.histogram(box.holds(dataset.columns), dataset.weights, dataset.segment, len(dataset.segments))
    return rows.grid.above(dataset.segments.totals(within))


def _price(box: Box) -> float:
    return FIRST_SIDE + FURTHER_SIDE * (len(box.sides) - 1)


def _worth(model: Model) -> dict[Box, float]:
    support = model.posterior.bayes_factors
    return {box: support[at] - _price(box) for box, at in model.boxes.items()}


def _survivors(worth: dict[Box, float]) -> list[Box]:
    """Best first. Two like boxes each make the other look needless, so of those on one feature only the worst goes."""
    survivors, thinned = [], set[str]()
    for box in sorted(worth, key=lambda box: worth[box]):
        features = {side.axis.feature for side in box.sides}
        if worth[box] < 0 and not features & thinned:
            thinned |= features
        else:
            survivors.append(box)
    return survivors[::-1]


def _adjusted(box: Box, model: Model, rows: Binned) -> Box:
    """`box` with each side in turn moved to where the labels put it."""
    weight = model.mean[model.boxes[box]]
    moves = []
    for side in box.sides:
        edges = rows.grid.edges[side.axis]
        above = _counts(rows.on(Grid({side.axis: edges})), box.without(side))
        now = int(edges.searchsorted(side.threshold, "right"))
        gained = (above[:, 1:] - above[:, [now]]) * (1 if side.above else -1)
        slope, novelty = model.posterior.derivatives(gained)
        gains = weight * slope - weight**2 * novelty / 2
        gains[np.isclose(above[:, 1:].sum(axis=0), 0 if side.above else above[:, 0].sum(), atol=0.5)] = -np.inf
        plausible = np.flatnonzero(gains >= gains.max() - CAUTION)
        best = plausible[-1] if side.above == (weight > 0) else plausible[0]
        if best + 1 != now:
            moves.append((gains[best], box.within(side._replace(threshold=float(edges[best])))))
    return max(moves, key=lambda move: move[0])[1] if moves else box


def _promising(
    model: Model, parents: Sequence[Box], counts: Callable[[Box], Floats], grid: Grid, tried: set[Box]
) -> list[Box]:
    """The best parts that one more side cuts from `parents`, no two along the same feature."""
    offers = [offer for parent in parents for offer in _offers(model, parent, counts(parent), grid)]
    chosen: dict[str, Box] = {}
    for gain, box, side in sorted(offers, key=lambda offer: -offer[0]):
        if gain > MIN_GAIN and box not in tried:
            chosen.setdefault(side.axis.feature, box)
    return list(dict.fromkeys(chosen.values()))[:TRIED_AT_ONCE]


def _offers(model: Model, parent: Box, above: Floats, grid: Grid) -> Iterator[tuple[float, Box, Side]]:
    sizes = above.sum(axis=0)
    gains = model.posterior.gains(above[:, 0], above, model.box_variance) - FURTHER_SIDE * len(parent.sides)
    gains[:, np.minimum(sizes, sizes[0] - sizes) < 0.5] = -np.inf
    for is_above, each in zip((True, False) if parent.sides else (True,), gains, strict=False):
        axis, threshold = grid.floors[each.argmax()]
        side = Side(axis, threshold, is_above)
        yield float(each.max()), parent.within(side), side
