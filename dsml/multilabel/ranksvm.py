"""Linear RankSVM (Elisseeff and Weston, 2001)."""

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from dsml.base import check_count, check_number
from dsml.multilabel.base import MultiLabelLearner

# L-BFGS needs a smooth loss, so the hinge's corner is rounded over each of these widths in turn.
# Each solution is the starting point for the next width.
SMOOTHING_STEPS = (1.0, 0.1, 0.01)


def ranking_hinge(
    scores: np.ndarray, relevant: np.ndarray, smoothing: float
) -> tuple[float, np.ndarray]:
    """Return the smoothed hinge loss, summed over rows, and its gradient in the scores."""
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
    eigenvalues, vectors = linalg.eigh(X @ X.T if wide else X.T @ X, driver="evd")
    used = eigenvalues > max(eigenvalues[-1], 0) * 1e-14
    eigenvalues, vectors = eigenvalues[used], vectors[:, used]
    return (X.T @ vectors / np.sqrt(eigenvalues) if wide else vectors), eigenvalues


class RankSVM(MultiLabelLearner):
    """Linear RankSVM: a linear score per label, trained to rank true labels above all others.

    The primal problem is solved by L-BFGS on a smoothed hinge loss, so memory is linear in the
    number of rows. Standardise the features first. The method is from Elisseeff and Weston (2001).

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss against the L2 penalty; larger values regularise less.
    max_iter : int, default=300
        The most L-BFGS iterations at each of the three levels of smoothing.

    Attributes
    ----------
    classes_ : list of two ndarrays
        The sorted labels of set A and of set B.
    n_features_in_ : int
        The number of features seen in `fit`.
    coef_ : ndarray of shape (n_labels, n_features)
        The weights of every label, those of set A first.
    intercept_ : ndarray of shape (n_labels,)
        The bias of every label.
    n_iter_ : int
        The total number of L-BFGS iterations.

    Examples
    --------
    >>> from dsml import RankSVM
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]] * 20
    >>> y = [["Audi", "SUV"], ["Audi", "van"], ["BMW", "SUV"], ["BMW", "van"]] * 20
    >>> RankSVM().fit(X, y).predict([[1, -1]]).tolist()
    [['BMW', 'SUV']]
    """

    def __init__(self, C: float = 1.0, max_iter: int = 300) -> None:
        self.C = C
        self.max_iter = max_iter

    def check_params(self) -> None:
        """Raise ValueError if a constructor argument is invalid."""
        check_number("C", self.C, above=0)
        check_count("max_iter", self.max_iter)

    def _fit_labels(self, X: np.ndarray, relevant: np.ndarray) -> None:
        mean = X.mean(axis=0, dtype=np.float64)
        rows = X - mean
        axes, eigenvalues = _principal_axes(rows)
        # Dividing each axis by its approximate curvature speeds L-BFGS up; the optimum is the same.
        curvature = 0.1 * self.C / relevant.shape[1]
        scales = (1 + curvature * eigenvalues) ** -0.5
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
