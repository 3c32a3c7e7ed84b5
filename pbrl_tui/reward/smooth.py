"""The default learner: a Bayesian model of the step reward, and a small tree that stands in for it."""

from dataclasses import dataclass, replace

import numpy as np

from pbrl_tui.reward import posterior as P
from pbrl_tui.reward.basis import Basis
from pbrl_tui.reward.distil import distil
from pbrl_tui.reward.grid import Grid
from pbrl_tui.reward.posterior import Posterior, Sites, infer
from pbrl_tui.reward.problem import Problem
from pbrl_tui.reward.steps import Floats, Ints
from pbrl_tui.reward.tree import Tree, flat

MOST_RULES = 12
SWEEPS = (12, 8)
MOST_CLIPS = 300
OWN = 0.02


@dataclass(frozen=True)
class Belief:
    """A normal distribution over the weights of `basis`, in units of the rater's noise."""

    basis: Basis
    mean: Floats
    covariance: Floats
    lapse: float

    def utilities(self, problem: Problem) -> tuple[Floats, Floats]:
        """The mean and covariance of the utilities of `problem`'s clips."""
        features = _features(self.basis, problem, self.basis.grid.bins(problem.columns))
        return features @ self.mean, features @ self.covariance @ features.T


def _features(basis: Basis, problem: Problem, bins: Ints) -> Floats:
    return problem.segments.totals(basis.sums(problem, bins, problem.segment, len(problem.segments)))


def learn(problem: Problem, most: int) -> tuple[Tree, list[float], Belief]:
    grid = Grid.over(problem)
    bins = grid.bins(problem.columns)
    basis = Basis.over(problem, grid, bins)
    sites, relevance = Sites.blank(problem.preference), np.zeros(basis.group[-1] + 2)
    labels, clips = len(problem.left), len(problem.known)
    tree = flat()
    for sweeps in SWEEPS:
        basis = basis.with_nodes(tree, problem)
        features = _features(basis, problem, bins)
        gaps = problem.differences(features)
        if sweeps is SWEEPS[0]:
            unit = P.SIGNAL**2 / max(np.mean(gaps**2, axis=0) @ basis.prior, 1e-12)
            fixed = len(relevance)
        relevance = np.r_[relevance[:fixed], np.full(basis.group[-1] + 2 - fixed, relevance.mean())]
        prior, group = unit * basis.prior, basis.group + 1
        size = len(prior)
        if clips < min(labels, MOST_CLIPS):
            factors = problem.differences(np.eye(clips)), np.hstack([features, np.eye(clips)])
            prior, group = np.r_[prior, np.full(clips, OWN * P.SIGNAL**2)], np.r_[group, np.zeros(clips, np.int64)]
        else:
            factors = (np.eye(labels), gaps) if labels < size else (gaps, np.eye(size))
        known = problem.differences(problem.known)
        found: Posterior = infer(factors, known, problem.preference, prior, group, relevance, sites, sweeps)
        sites, relevance = found.sites, found.relevance
        belief = Belief(basis, found.mean[:size], found.covariance[:size, :size], sites.lapse)
        target = basis.rewards(problem, bins, belief.mean)
        if not problem.axes or np.ptp(target) < 1e-9:
            return flat(), [1.0], belief
        tree, curve = distil(problem, grid, bins, target, most)

    leaf = np.empty(len(target), np.int64)
    for index, rows in enumerate(tree.rows(problem.columns).values()):
        leaf[rows] = index
    sums, steps = basis.sums(problem, bins, leaf, len(tree.leaves)), np.bincount(leaf, problem.weights)
    contrasts = sums / steps[:, None] - sums.sum(axis=0) / steps.sum()
    spreads = np.sqrt(np.maximum(np.einsum("ij,ij->i", contrasts @ belief.covariance, contrasts), 0))
    nodes = tree.rows(problem.columns)
    leaves = {n: tree.leaves[n]._replace(spread=float(s)) for n, s in zip(nodes, spreads, strict=True)}
    return replace(tree, leaves=leaves), curve, belief
