"""Ridge regression with exact leave-one-group-out predictions for any penalty."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg


@dataclass
class Spectrum:
    """A ridge problem in coordinates where the features are orthogonal over the training rows.

    `energies` holds each feature's sum of squares, and `moments` is featuresᵀ @ targets.
    """

    energies: np.ndarray
    moments: np.ndarray

    def weights(self, penalty: float) -> np.ndarray:
        return self.moments / (self.energies + penalty)[:, None]

    def held_out(
        self, features: np.ndarray, targets: np.ndarray, group_sizes: np.ndarray, penalty: float
    ) -> np.ndarray:
        """Predict consecutive groups of training rows, each as if it had been left out."""
        shrunk = features / np.sqrt(self.energies + penalty)
        residuals = targets - features @ self.weights(penalty)
        starts = np.cumsum(group_sizes) - group_sizes
        alone = starts[group_sizes == 1]
        leverage = np.einsum("ij,ij->i", shrunk, shrunk)
        residuals[alone] /= (1 - leverage[alone])[:, None]
        for start, size in zip(starts[group_sizes > 1], group_sizes[group_sizes > 1], strict=True):
            rows = slice(start, start + size)
            residuals[rows] = _without_own_influence(shrunk[rows], residuals[rows])
        return targets - residuals


def _without_own_influence(shrunk: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Solve (I - shrunk @ shrunkᵀ) x = residuals, through the smaller side of `shrunk`."""
    n_rows, rank = shrunk.shape
    if n_rows <= rank:
        return np.linalg.solve(np.eye(n_rows) - shrunk @ shrunk.T, residuals)
    inner = np.linalg.solve(np.eye(rank) - shrunk.T @ shrunk, shrunk.T @ residuals)
    return residuals + shrunk @ inner


def strong_directions(matrix: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of a symmetric matrix that exceed `floor`, and their eigenvectors."""
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    return values[values > floor], vectors[:, values > floor]
