"""Caution about the edges of a tree's best rule.

An agent seeks the nearest corner of the best leaf. If the steps that earned the leaf its value all lie far inside it,
that corner is one that no label has judged. So a wide margin with few steps becomes a leaf that is worth a little less.
"""

from collections.abc import Sequence

import numpy as np

from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.decimals import shortest
from pbrl_tui.reward.tree import Split, Tree, children

FEW_STEPS, WIDE = 0.15, 0.5
"""A margin holds at most this share of the leaf's steps, in at least this share of its width."""
MAX_MARGINS = 2


def cautious(trees: Sequence[Tree], dataset: PreferenceDataset, most: int, discount: float) -> Tree:
    """The largest of `trees` that has room for its margins within `most` leaves, with those worth `discount` less."""
    for tree in reversed(trees):
        trimmed = _trimmed(tree, dataset, discount)
        if len(trimmed.leaves) <= most:
            return trimmed if len(trimmed.leaves) >= len(trees[-1].leaves) else trees[-1]
    return trees[-1]


def _trimmed(tree: Tree, dataset: PreferenceDataset, discount: float) -> Tree:
    node = max((node for node in tree.leaves if not tree.is_absorbing(node)), key=lambda node: tree.leaves[node].value)
    rows, margins = tree.rows(dataset.columns)[node], []
    for feature, (low, high) in tree.ranges(node).items():
        values = Split(node, feature, low).read(dataset.columns, rows)
        for bound, sign in ((low, 1), (high, -1)):
            inward = np.sort(sign * values)
            core, width = inward[int(FEW_STEPS * len(inward))], inward[-1] - sign * bound
            if np.isfinite(bound) and inward[0] < core and (share := (core - sign * bound) / width) > WIDE:
                margins.append((share, feature, sign, sign * shortest(core - share * width / 5, core)))

    splits, leaves = list(tree.splits), dict(tree.leaves)
    for _, feature, sign, threshold in sorted(margins, reverse=True)[:MAX_MARGINS]:
        leaf, (margin, inner) = leaves.pop(node), children(len(splits))[::sign]
        splits.append(Split(node, feature, threshold + 0.0))
        leaves |= {margin: leaf._replace(value=leaf.value - discount), inner: leaf}
        node = inner
    trimmed = Tree(tuple(splits), leaves)
    return trimmed if all(map(len, trimmed.rows(dataset.columns).values())) else tree
