"""Two ways to get each label's difference in utility from a short vector. Inference is cubic in its length."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints


class Evidence(NamedTuple):
    """The log evidence for adding x to the model: slope·x - (diagonal·x² - |factor x|²) / 2."""

    slope: Floats
    diagonal: Floats
    factor: Floats


@dataclass(frozen=True)
class Pairs:
    """The vector holds the clips' utilities. This is the paper's matrix A, never written out."""

    left: Ints
    right: Ints
    clips: int

    def differences(self, vector: Floats) -> Floats:
        return vector[self.left] - vector[self.right]

    def variances(self, covariance: Floats) -> Floats:
        left, right = self.left, self.right
        return covariance[left, left] + covariance[right, right] - 2 * covariance[left, right]

    def gather(self, values: Floats) -> Floats:
        """Aᵀ `values`."""
        return np.subtract(np.bincount(self.left, values, self.clips), np.bincount(self.right, values, self.clips))

    def information(self, precision: Floats) -> Floats:
        """Aᵀ diag(`precision`) A."""
        links = np.bincount(self.left * self.clips + self.right, precision, self.clips**2).reshape(self.clips, -1)
        links = links + links.T
        return np.asarray(np.diag(links.sum(axis=0)) - links, np.float64)

    def lift(self, utilities: Floats) -> Floats:
        """(clips, ...) `utilities` as the x of `evidence`."""
        return utilities

    def evidence(self, residual: Floats, precision: Floats, covariance: Floats) -> Evidence:
        """From the labels' slopes and precisions, and the vector's posterior covariance."""
        information = self.information(precision)
        diagonal = 2 * information.diagonal() + 1  # enough to exceed the curvature in every direction
        factor = np.linalg.cholesky(np.diag(diagonal) - information + information @ covariance @ information)
        return Evidence(self.gather(residual), diagonal, factor.T.astype(np.float64))


@dataclass(frozen=True)
class Matrix:
    """Any other vector, with the same methods."""

    matrix: Floats
    """(labels, length)"""
    pairs: Pairs

    def differences(self, vector: Floats) -> Floats:
        return self.matrix @ vector

    def variances(self, covariance: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.matrix @ covariance, self.matrix))

    def gather(self, values: Floats) -> Floats:
        return values @ self.matrix

    def information(self, precision: Floats) -> Floats:
        rooted = self.matrix * np.sqrt(precision)[:, None]
        return np.asarray(rooted.T @ rooted)

    def lift(self, utilities: Floats) -> Floats:
        return self.pairs.differences(utilities)

    def evidence(self, residual: Floats, precision: Floats, covariance: Floats) -> Evidence:
        sizes, directions = np.linalg.eigh(covariance)
        return Evidence(residual, precision, (self.matrix @ (directions * np.sqrt(np.maximum(sizes, 0)))).T * precision)
