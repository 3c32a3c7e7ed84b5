"""The Bayesian model behind `smooth`: a basis, and a belief about its weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.rule_list import Box
from pbrl_tui.reward.smooth.basis import Basis
from pbrl_tui.reward.smooth.differences import Matrix, Pairs
from pbrl_tui.reward.smooth.grid import SAMPLE, Binned, Grid
from pbrl_tui.reward.smooth.posterior import SIGNAL, Posterior, Prior, Sites, infer

FIRST_SWEEPS, LATER_SWEEPS = 14, 7
FEW_LABELS = 100
"""Many labels reveal a sharp rater only over many sweeps. So beyond this many, the shares start in proportion."""
SPARSITY = 1.0
"""The Dirichlet concentration that the groups divide between them: roughly, how many we expect to matter."""
ENDING = 1.0
"""How much of a difference in utility we expect the way an episode ends to explain, beside all its other steps."""
OWN_SHARE, OWN_CONCENTRATION = 0.02, 0.2
MAX_OWN = 300
"""Up to this many clips, if they recur, each has a weight of its own for the utility that no function captures."""
BOX_SHARE, BOX_CONCENTRATION = 0.1, 0.3
SET_BACK = 0.03
"""Beside new terms, the functions of a live step start again from this much of their shares. Where a term and a
function explain the same, as a change of place and a speed do, the term then takes all of it."""


def features(basis: Basis, rows: Binned) -> Floats:
    """(clips, functions) each function's sum over each clip."""
    segments = rows.dataset.segments
    return segments.totals(basis.sums(rows, rows.dataset.segment, len(segments)))


@dataclass(frozen=True)
class Model:
    """Weights are in units of the rater's noise. In the prior, the clips' own come first, as group 0."""

    rows: Binned
    """Those that are in clips."""
    basis: Basis
    features: Floats
    posterior: Posterior

    @classmethod
    def over(cls, dataset: PreferenceDataset, axes: Sequence[Axis]) -> Self:
        """Fitted to the labels. The first box holds every step that is not absorbing: it prices staying alive."""
        sample = dataset.thinned(SAMPLE)
        grid = Grid.over(sample, axes)
        basis = replace(Basis.over(Binned.of(sample, grid)), boxes=(Box(ended=False),))
        rows = Binned.of(dataset.only(dataset.shown), grid)
        sums = features(basis, rows)
        group = np.repeat(np.arange(len(basis.sizes)), basis.sizes)
        expected = np.array([*(each.expected for each in basis.groups), 1.0])
        power = expected * np.bincount(group, np.mean(dataset.differences(sums) ** 2, axis=0))
        ending = np.array([*(each.ended for each in basis.groups), False])
        if power[ending].sum() > ENDING * power[~ending].sum() > 0:
            scale = np.where(ending, ENDING * power[~ending].sum() / power[ending].sum(), 1)
            expected, power = expected * scale, power * scale

        own = len(sums) if len(sums) < min(len(dataset.left), MAX_OWN) else 0
        even = np.full(len(expected), 1 / len(expected))
        prior = Prior(
            group=np.r_[np.zeros(own, np.int64), group + 1],
            variance=SIGNAL**2 * np.r_[1, expected / max(power.mean(), 1e-12)],
            concentration=np.r_[OWN_CONCENTRATION, SPARSITY * even],
            share=np.r_[OWN_SHARE, even] * max(len(dataset.left) / FEW_LABELS, 1),
        )
        return cls(rows, basis, sums, _infer(dataset, sums, prior, Sites.blank(dataset.preference), FIRST_SWEEPS))

    @property
    def dataset(self) -> PreferenceDataset:
        return self.rows.dataset

    @property
    def axes(self) -> list[Axis]:
        return list(self.basis.grid.edges)

    def ranked(self, rows: Binned) -> dict[Axis, float]:
        """The variance that each axis adds to the reward of `rows`, as a sum over steps, from the greatest."""
        phase = rows.dataset.ended.astype(np.int64)
        counts = rows.histogram(phase >= 0, rows.dataset.weights, phase, 2)
        variances = (self.basis.profiles(self.mean) ** 2 * counts).sum(axis=0)
        added = {axis: float(variances[span].sum()) for axis, span in rows.grid.spans.items()}
        return dict(sorted(added.items(), key=lambda item: -item[1]))

    @property
    def mean(self) -> Floats:
        return self.posterior.mean

    @property
    def boxes(self) -> dict[Box, int]:
        """The boxes that a search has added, each with its weight's place, counted from the end."""
        return {box: index for index, box in enumerate(self.basis.boxes[1:], 1 - len(self.basis.boxes))}

    @property
    def box_variance(self) -> float:
        """The prior variance of a new box's weight."""
        prior = self.posterior.prior
        return float(BOX_SHARE * prior.share.sum() * prior.variance[-1])

    @property
    def uncertainty(self) -> float:
        """The gaps' variance over their mean square, but for doubt about their common scale, which changes no order."""
        gaps = self.dataset.differences(self.features)
        means = gaps @ self.mean
        along = means @ gaps / max(float(np.linalg.norm(means)), 1e-12)
        variance = np.sum(gaps @ self.posterior.covariance * gaps) - along @ self.posterior.covariance @ along
        return max(float(variance), 0.0) / max(float(means @ means), 1e-12)

    def with_boxes(self, boxes: dict[Box, Box | None]) -> Self:
        """Refitted with these boxes. Each maps to the present box whose place it takes, or to None if it is new."""
        prior, present = self.posterior.prior, self.boxes
        groups, count = len(prior.share) - len(present), len(boxes)
        shares = [prior.share[present[old]] if old else BOX_SHARE * prior.share.sum() for old in boxes.values()]
        prior = Prior(
            group=np.r_[prior.group[prior.group < groups], groups + np.arange(count)],
            variance=np.r_[prior.variance[:groups], np.full(count, prior.variance[-1])],
            concentration=np.r_[prior.concentration[:groups], np.full(count, BOX_CONCENTRATION)],
            share=np.r_[prior.share[:groups], shares],
        )
        fixed = self.features[:, : self.features.shape[1] - len(present)]
        sums = np.column_stack([fixed, *(self.dataset.totals(rows=box.holds(self.dataset.columns)) for box in boxes)])
        basis = replace(self.basis, boxes=(self.basis.boxes[0], *boxes))
        posterior = _infer(self.dataset, sums, prior, self.posterior.sites, LATER_SWEEPS)
        return type(self)(self.rows, basis, sums, posterior)

    def with_terms(self, sums: Floats) -> Posterior:
        """The belief, if the utility also had a weight on each of (clips, terms) `sums`. Those weights come last."""
        prior, count = self.posterior.prior, sums.shape[1]
        power = np.mean(self.dataset.differences(sums) ** 2, axis=0)
        rivals = [
            False,  # the clips' own weights
            *(not each.ended for each in self.basis.groups),
            False,  # going on
            *(not box.ended for box in self.boxes),
        ]
        prior = Prior(
            group=np.r_[prior.group, len(prior.share) + np.arange(count)],
            variance=np.r_[prior.variance, SIGNAL**2 / np.where(power > 0, power, 1)],
            concentration=np.r_[prior.concentration, np.full(count, SPARSITY / count)],
            share=np.r_[prior.share * np.where(rivals, SET_BACK, 1), np.full(count, prior.share.sum() / count)],
        )
        return _infer(self.dataset, np.c_[self.features, sums], prior, self.posterior.sites, LATER_SWEEPS)

    def loo_score_of(self, sums: Floats) -> float:
        """How well each label is predicted from the others by weights on (clips, terms) `sums` alone."""
        power, count = np.mean(self.dataset.differences(sums) ** 2, axis=0), sums.shape[1]
        shares = np.full(count, self.posterior.prior.share.sum() / count)
        prior = Prior(np.arange(count), SIGNAL**2 / np.where(power > 1e-18, power, 1), np.ones(count), shares)
        return _infer(self.dataset, sums, prior, Sites.blank(self.dataset.preference), FIRST_SWEEPS).sites.loo_score

    def utilities(self, dataset: PreferenceDataset) -> tuple[Floats, Floats]:
        """The mean and covariance of the utilities of another dataset's clips."""
        sums = features(self.basis, Binned.of(dataset, self.basis.grid))
        return sums @ self.mean, sums @ self.posterior.covariance @ sums.T


def _infer(dataset: PreferenceDataset, sums: Floats, prior: Prior, sites: Sites, sweeps: int) -> Posterior:
    """Factor the gaps through the fewest of clips, labels and weights."""
    (clips, weights), labels = sums.shape, len(dataset.left)
    pairs, known = Pairs(dataset.left, dataset.right, clips), dataset.differences(dataset.known)
    if len(prior.group) > weights:
        centred = sums - sums.mean(axis=0)  # what all clips share is in no difference, and would swamp them
        return infer(pairs, centred, known, prior, sites, sweeps)
    if labels < weights:
        return infer(Matrix(np.eye(labels), pairs), pairs.differences(sums), known, prior, sites, sweeps)
    return infer(Matrix(pairs.differences(sums), pairs), np.eye(weights), known, prior, sites, sweeps)
