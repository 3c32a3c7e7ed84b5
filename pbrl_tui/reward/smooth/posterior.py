"""What labels say about the weights of a linear utility, by expectation propagation (Minka, 2001)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.reward.smooth.differences import Evidence, Matrix, Pairs
from pbrl_tui.reward.smooth.likelihood import Likelihood

DAMPING = 0.7
SIGNAL = 6.0
"""The difference in utility between two clips that we expect before any label, in units of the rater's noise."""
SIGNAL_LOG_SD = 2.0
"""The standard deviation of the log of its square."""


@dataclass(frozen=True)
class Prior:
    """Weights are normal, and those of a group share one variance.

    w ~ N(0, variance × share), with share / Σ share ~ Dirichlet(concentration) and log Σ share normal. Small
    concentrations say that a few groups matter and most do not: the R2-D2 prior of Zhang and others (2022).
    """

    group: Ints
    """(weights,)"""
    variance: Floats
    """(groups,) the variance of each weight, if its group had all of `SIGNAL`."""
    concentration: Floats
    share: Floats
    """(groups,) the present estimate, as a multiple of `SIGNAL` squared."""

    @property
    def variances(self) -> Floats:
        return (self.variance * self.share)[self.group]

    def newton_step(self, used: Floats, measured: Floats) -> Self:
        """A Newton step in the log shares, where the log evidence has the slope (used - measured) / 2 (MacKay, 1992).

        `used` is each weight's squared mean over its prior variance; `measured`, the part of that variance now gone.
        """
        used, measured = np.array([np.bincount(self.group, each, len(self.share)) for each in (used, measured)])
        total, whole = self.share.sum(), self.concentration.sum()
        share = self.share / total
        slope = (used - measured) / 2 + self.concentration - share * (whole + np.log(total) / SIGNAL_LOG_SD**2)
        diagonal = np.maximum(used, measured) / 2 + np.maximum(self.concentration, whole * share)
        curvature = np.diag(diagonal) + np.outer(share, share) * (1 / SIGNAL_LOG_SD**2 - whole)
        return replace(self, share=self.share * np.exp(np.clip(np.linalg.solve(curvature, slope), -1, 1)))


@dataclass(frozen=True)
class Sites:
    """Each label as a normal factor, exp(shift d - precision d² / 2), of its difference in utility d."""

    likelihood: Likelihood
    precision: Floats
    shift: Floats
    loo_score: float = 0.0
    """The log-odds, against chance, with which each label is predicted from all the other labels."""

    @classmethod
    def blank(cls, preference: Floats) -> Self:
        return cls(Likelihood.of(preference), np.zeros(len(preference)), np.zeros(len(preference)))

    def updated(self, mean: Floats, variance: Floats) -> Self:
        """One parallel sweep, from each difference's posterior `mean` and `variance`."""
        variance = np.maximum(variance, 1e-9)
        left = np.maximum(1 - variance * self.precision, 1e-6)
        mean, variance = (mean - variance * self.shift) / left, variance / left  # the cavity distribution
        likelihood = self.likelihood.refitted(mean, variance)
        new_mean, new_variance = likelihood.tilted_moments(mean, variance)
        # A suspected lapse would widen the belief. Letting it only move the mean keeps the sweeps stable.
        precision = np.clip(1 / np.maximum(new_variance, 1e-12) - 1 / variance, 0, 1)
        shift = new_mean * precision + (new_mean - mean) / variance
        return type(self)(
            likelihood,
            self.precision + DAMPING * (precision - self.precision),
            self.shift + DAMPING * (shift - self.shift),
            likelihood.loo_score(mean, variance),
        )


@dataclass(frozen=True)
class Posterior:
    prior: Prior
    sites: Sites
    mean: Floats
    covariance: Floats
    """Of the weights."""
    outer: Pairs | Matrix
    evidence: Evidence

    @property
    def bayes_factors(self) -> Floats:
        """(weights,) log Bayes factors, by the Savage-Dickey ratio: log p(w = 0) - log p(w = 0 | labels)."""
        before = self.prior.variances[-len(self.mean) :]
        after = np.maximum(self.covariance.diagonal(), 1e-12 * before)
        return np.asarray(self.mean**2 / after + np.log(after / before)) / 2

    def joint_bayes_factor(self, weights: slice) -> float:
        """The same for several `weights` at once, counted from the end."""
        scale = np.sqrt(self.prior.variances[weights])
        mean = self.mean[weights] / scale
        after = self.covariance[weights, weights] / np.outer(scale, scale) + 1e-12 * np.eye(len(scale))
        return float(mean @ np.linalg.solve(after, mean) + np.linalg.slogdet(after)[1]) / 2

    def deviations(self, count: int) -> Floats:
        """(weights, count) draws less the mean. They are the same at every call."""
        scale = np.sqrt(self.prior.variances[-len(self.mean) :])
        root = np.linalg.cholesky(self.covariance / np.outer(scale, scale) + 1e-6 * np.eye(len(scale)))
        return np.asarray(scale[:, None] * root @ np.random.default_rng(0).normal(size=(len(scale), count)))

    def derivatives(self, utilities: Floats) -> tuple[Floats, Floats]:
        """The log evidence's slope and curvature in a new weight on each of (clips, candidates) `utilities`."""
        return self._derivatives(self.outer.lift(utilities))

    def gains(self, whole: Floats, parts: Floats, variance: float) -> Floats:
        """(2, candidates) the log evidence gained by a new weight on each of `parts`, and on `whole` less it.

        The weight has this prior `variance`. With slope q and curvature s, the gain is
        (q² / (s + 1 / variance) - log(1 + variance s)) / 2 (Tipping and Faul, 2003).
        """
        whole, parts = self.outer.lift(whole), self.outer.lift(parts)
        slope, curvature = self._derivatives(parts)
        shared = self.evidence.diagonal * whole - self.evidence.factor @ whole @ self.evidence.factor
        slopes = np.array([slope, self.evidence.slope @ whole - slope])
        curvatures = np.maximum([curvature, shared @ whole - 2 * shared @ parts + curvature], 0)
        return np.asarray((slopes**2 / (curvatures + 1 / variance) - np.log1p(variance * curvatures)) / 2)

    def _derivatives(self, x: Floats) -> tuple[Floats, Floats]:
        slope, diagonal, factor = self.evidence
        taken = factor @ x
        return slope @ x, np.maximum(diagonal @ x**2 - np.einsum("ij,ij->j", taken, taken), 0.0)


def infer(outer: Pairs | Matrix, inner: Floats, known: Floats, prior: Prior, sites: Sites, sweeps: int) -> Posterior:
    """Refine `prior` and `sites`, for labels on the differences `outer.differences(inner @ weights + own) + known`.

    If `prior` has more weights than `inner` has columns, the first of them are `own`, one for each row. Otherwise that
    term is 0. The posterior leaves them out.
    """
    length, width = inner.shape
    spare = len(prior.group) - width
    for remaining in range(sweeps, -1, -1):
        # With the information H, and the vector's prior covariance K = scaled scaledᵀ + own I, shrink is (I + HK)⁻¹.
        own, deviations = prior.variances[0] if spare else 0.0, np.sqrt(prior.variances[spare:])
        scaled, information = inner * deviations, outer.information(sites.precision)
        informed = information @ scaled
        shrink = np.linalg.inv(informed @ scaled.T + own * information + np.eye(length))
        dual = shrink @ outer.gather(sites.shift - sites.precision * known)
        scores, shrunk = dual @ scaled, scaled.T @ shrink
        differences, inner_covariance = (
            outer.differences(scaled @ scores + own * dual) + known,
            scaled @ shrunk + own * shrink,
        )
        if remaining:
            if sites.precision.any():
                measured = own * np.einsum("ij,ij->i", shrink, information), np.einsum("ij,ji->i", shrunk, informed)
                prior = prior.newton_step(
                    np.r_[own * dual[:spare] ** 2, scores**2], np.r_[measured[0][:spare], measured[1]]
                )
            sites = sites.updated(differences, outer.variances(inner_covariance))
    covariance = (np.eye(width) - shrunk @ informed) * np.outer(deviations, deviations)
    evidence = outer.evidence(sites.shift - sites.precision * differences, sites.precision, inner_covariance)
    return Posterior(prior, sites, deviations * scores, covariance, outer, evidence)
