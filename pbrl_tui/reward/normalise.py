"""What every learnt tree needs before a person reads it: a steady scale, short values, and evidence."""

from dataclasses import replace

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.tree import ENDED, Leaf, Tree


def counts(tree: Tree, dataset: PreferenceDataset) -> Floats:
    """(clips, leaves) each clip's steps in each leaf, in the order of `tree.leaves`: the paper's Nᵀ."""
    rows = tree.rows(dataset.columns)
    return np.array([dataset.totals(rows=rows[node]) for node in tree.leaves]).T


def scale(tree: Tree, dataset: PreferenceDataset, episodes: int) -> tuple[float, float]:
    """The origin and unit that standardise the rewards of the first `episodes`, and change no pair's order.

    Where episodes terminate, an absorbing state is worth 0 on average, and the labels decide the others.
    """
    early = dataset.episode < episodes
    rewards, ended = tree.rewards(dataset.columns)[early], dataset.ended[early]
    if ended.all():
        return 0.0, 1.0
    absorbing = ENDED in tree.splits and ended.any()
    uneven = np.abs(dataset.differences(dataset.totals())).max(initial=0) > 0.5
    origin = 0.0 if uneven else float(rewards[ended if absorbing else ~ended].mean())  # uneven clips fix it themselves
    unit = float(np.sqrt(np.mean((rewards[~ended] - origin) ** 2) + (rewards[ended].var() if absorbing else 0)))
    return origin, unit if unit > 1e-12 else 1.0


def shortened(tree: Tree, dataset: PreferenceDataset) -> Tree:
    """`tree` with the fewest decimals that keep each value within 0.005, and the return differences within 0.5%."""
    values = np.array([leaf.value for leaf in tree.leaves.values()])
    differences = dataset.differences(counts(tree, dataset))
    for places in range(2, 9):
        if np.linalg.norm(differences @ (values.round(places) - values)) <= 0.005 * np.linalg.norm(
            differences @ values
        ):
            break
    leaves = {
        node: Leaf(round(leaf.value, places) + 0.0, round(float(f"{leaf.spread:.2g}"), places))
        for node, leaf in tree.leaves.items()
    }
    return replace(tree, leaves=leaves)


def numbered(tree: Tree, dataset: PreferenceDataset, steps: float, first: int | None) -> Tree:
    """`tree` with its evidence, and rule numbers from `first`: endings, then the best leaves, and the busiest last."""
    rows = tree.rows(dataset.columns)
    labels = np.sum(np.abs(dataset.differences(counts(tree, dataset))) > 0.5, axis=0).tolist()
    leaves = {
        node: leaf._replace(share=float(dataset.weights[rows[node]].sum() / max(steps, 1)), labels=each)
        for (node, leaf), each in zip(tree.leaves.items(), labels, strict=True)
    }
    busiest = max((node for node in leaves if not tree.is_absorbing(node)), key=lambda node: leaves[node].share)
    order = sorted(leaves, key=lambda node: (node == busiest, not tree.is_absorbing(node), -leaves[node].value))
    numbers = {node: first + place if first else 0 for place, node in enumerate(order)}
    return replace(tree, leaves={node: leaves[node]._replace(rule=number) for node, number in numbers.items()})
