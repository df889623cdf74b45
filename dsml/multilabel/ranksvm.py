"""Linear RankSVM (Elisseeff and Weston, 2001)."""

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from dsml.base import check_count, check_number
from dsml.multilabel.base import MultiLabelLearner

# The hinge's corner is rounded over these widths in turn, each solution starting the next.
SMOOTHING_STEPS = (1.0, 0.1, 0.01)


def ranking_hinge(
    scores: np.ndarray, relevant: np.ndarray, smoothing: float
) -> tuple[float, np.ndarray]:
    """The sum over rows of the mean rounded hinge loss, and its gradient in the scores."""
    n_pairs = max(2 * (relevant.shape[1] - 2), 1)
    shortfall = 1 + scores[:, None, :] - scores[relevant].reshape(-1, 2, 1)
    shortfall *= ~relevant[:, None, :]
    slope = np.clip(shortfall / smoothing, 0, 1)
    loss = np.vdot(slope, shortfall) - smoothing / 2 * np.vdot(slope, slope)
    gradient = slope[:, 0] + slope[:, 1]
    gradient[relevant] = -slope.sum(axis=2).ravel()
    return float(loss) / n_pairs, gradient / n_pairs


def _principal_axes(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal directions that span the rows, and the sum of squares along each."""
    wide = X.shape[1] > len(X)
    energies, vectors = linalg.eigh(X @ X.T if wide else X.T @ X, driver="evd")
    used = energies > max(energies[-1], 0) * 1e-14
    energies, vectors = energies[used], vectors[:, used]
    return (X.T @ vectors / np.sqrt(energies) if wide else vectors), energies


class RankSVM(MultiLabelLearner):
    """One linear function per label, fitted with a hinge loss on every label ranking.

    The primal is solved by L-BFGS, at most `max_iter` steps for each rounding of the hinge, so
    memory is linear in the rows. Standardise the features.
    """

    def __init__(self, C: float = 1.0, max_iter: int = 300) -> None:
        self.C = C
        self.max_iter = max_iter

    def check_params(self) -> None:
        check_number("C", self.C, above=0)
        check_count("max_iter", self.max_iter)

    def _fit_labels(self, X: np.ndarray, relevant: np.ndarray) -> None:
        mean = X.mean(axis=0, dtype=np.float64)
        rows = X - mean
        axes, energies = _principal_axes(rows)
        # Rescaling each axis by its rough curvature changes the path, not the optimum.
        curvature = 0.1 * self.C / relevant.shape[1]
        scales = (1 + curvature * energies) ** -0.5
        bias_scale = (curvature * len(X)) ** -0.5
        design = np.column_stack([rows @ (axes * scales), np.full(len(X), bias_scale)])
        penalty = np.append(scales**2, 0)

        def objective(flat: np.ndarray, smoothing: float) -> tuple[float, np.ndarray]:
            weights = flat.reshape(relevant.shape[1], -1)
            loss, slopes = ranking_hinge(design @ weights.T, relevant, smoothing)
            shrinkage = penalty * weights
            gradient = shrinkage + self.C * (slopes.T @ design)
            return float((weights * shrinkage).sum()) / 2 + self.C * loss, gradient.ravel()

        flat = np.zeros(relevant.shape[1] * design.shape[1])
        self.n_iter_ = 0
        for smoothing in SMOOTHING_STEPS:
            options = {"maxiter": self.max_iter, "ftol": 1e-7}
            result = minimize(objective, flat, (smoothing,), "L-BFGS-B", jac=True, options=options)
            flat = result.x
            self.n_iter_ += result.nit
        weights = flat.reshape(relevant.shape[1], -1)
        self.coef_ = (weights[:, :-1] * scales) @ axes.T
        self.intercept_ = weights[:, -1] * bias_scale - self.coef_ @ mean

    def _label_scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_.T + self.intercept_
