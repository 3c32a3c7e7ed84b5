"""A regression tree on binned rows (Breiman and others, 1984). Importing scikit-learn's takes 1 s, or three refits."""

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.rule_list import Box, Side
from pbrl_tui.reward.smooth.grid import Binned

MIN_GAIN = 0.001
"""A split must remove this share of the variance."""


def grow(rows: Binned, rewards: Floats, weights: Floats, most: int) -> tuple[list[Box], list[Box]]:
    """The nodes in order of growth, and the leaves, of which there are up to `most`. Absorbing steps have a root."""
    columns, together = rows.dataset.columns, np.zeros(len(rewards), np.int64)
    centred = rewards - np.average(rewards, weights=weights)

    def best_split(box: Box) -> tuple[float, int]:
        inside = box.holds(columns)
        above, sums = (rows.grid.above(rows.histogram(inside, w, together, 1))[0] for w in (weights, weights * centred))
        balance = above * (above[0] - above) / above[0]
        divides = balance > weights.min() / 4
        gains = np.where(divides, (sums - above * sums[0] / above[0]) ** 2 / np.where(divides, balance, 1), 0)
        return float(gains.max()), int(gains.argmax())

    nodes = [Box(bool(ended)) for ended in np.unique(rows.dataset.ended)]
    leaves = {box: best_split(box) for box in nodes}
    while len(leaves) < most:
        parent = max(leaves, key=lambda box: leaves[box][0])
        if leaves[parent][0] <= MIN_GAIN * (weights @ centred**2):
            break
        axis, threshold = rows.grid.floors[leaves.pop(parent)[1]]
        nodes += [parent.within(Side(axis, threshold, above)) for above in (False, True)]
        leaves |= {box: best_split(box) for box in nodes[-2:]}
    return nodes, list(leaves)
