"""Sparse least squares against an uncertain target: projective selection (Piironen and Vehtari, 2017).

The target is a reward's posterior mean r, and d is a posterior draw less that mean. With P the projection on a set of
columns, and each column at its price, the set is chosen to maximise

    |Pr|² - z² E|Pd|² - Σ price.

So a column enters only if its weight is z standard deviations from 0, and by enough more to pay its price.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats

MAX_CANCELLING = 0.8
"""No two terms may have a correlation below minus this."""
MIN_NOVELTY = 1e-3
"""A column must keep this share of its variance when the others are regressed out."""


class Selection(NamedTuple):
    chosen: list[int]
    curve: list[float]
    """|Pr|² at each size."""


def select(columns: Floats, prices: Floats, targets: Floats, z: float, most: int) -> Selection:
    """Forward selection, in which every column chosen is then exchanged for the best that there is, or for none.

    `columns` is (candidates, length), and `targets` is (1 + draws, length): r, then each d.
    `prices` is (2, candidates): with a negative weight, and with a positive one.
    """
    norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", columns, columns)), 1e-9).astype(np.float64)
    products = columns @ targets.T / norms[:, None]
    importance = np.r_[1, np.full(len(targets) - 1, -(z**2) / max(len(targets) - 1, 1))]

    @cache
    def correlations(index: int) -> Floats:
        return np.asarray(columns @ columns[index] / (norms * norms[index]))

    def solved(chosen: list[int]) -> tuple[Floats, Floats, Floats]:
        cross = np.array([correlations(index) for index in chosen]).reshape(len(chosen), len(columns))
        inverse = np.linalg.inv(cross[:, chosen])
        return cross, inverse, inverse @ products[chosen]

    def gains(chosen: list[int]) -> Floats:
        cross, inverse, weights = solved(chosen)
        slopes, novelty = products - cross.T @ weights, 1 - np.einsum("ij,ij->j", cross, inverse @ cross)
        signs = np.sign(slopes[:, 0])
        cancels = (np.sign(weights[:, :1]) * cross * signs < -MAX_CANCELLING).any(axis=0)
        net = slopes**2 @ importance / np.maximum(novelty, MIN_NOVELTY) - np.where(signs > 0, prices[1], prices[0])
        return np.where(cancels | (novelty < MIN_NOVELTY), -np.inf, net)

    chosen: list[int] = []
    curve = [0.0]
    for _ in range(2 * most * bool(len(columns))):
        before = list(chosen)
        if len(chosen) < most and (offers := gains(chosen)).max() > 0:
            chosen.append(int(offers.argmax()))
        for index in before:
            chosen.remove(index)
            offers = gains(chosen)
            offers[index] += 1e-6
            chosen += [int(offers.argmax())] * bool(offers.max() > 0)
        curve[len(chosen) :] = [float(products[chosen, 0] @ solved(chosen)[2][:, 0])]
        if set(chosen) == set(before):
            break
    return Selection(chosen, curve)
