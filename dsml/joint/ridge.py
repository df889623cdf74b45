"""Weighted kernel ridge regression, with exact leave-one-group-out predictions.

Both forms solve (matrix + penalty × metric) x = right-hand side by a Cholesky factorisation. The
same factor gives the predictions that a model fitted without a group would make for that group.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dtrmm
from scipy.linalg.lapack import dtrtri

PENALTIES = np.logspace(-4, 1, 11)
FIRST_PENALTY = 7  # the index at which the search starts
# Stands in for a weight of zero. The row then has no influence, but still gets a prediction.
MIN_WEIGHT = 1e-12


class ExactRidge:
    """Ridge regression on the full kernel matrix of the training rows."""

    def __init__(
        self, kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray, groups: list[np.ndarray]
    ) -> None:
        """`groups` lists the rows of each group to hold out. `kernel` is overwritten."""
        self.roots = root_weights(weights)
        kernel *= self.roots
        kernel *= self.roots.T
        self.kernel, self.targets = kernel, targets * self.roots
        self.rows, self.group_sizes = np.concatenate(groups), np.array([len(g) for g in groups])

    def held_out(self, penalty: float) -> np.ndarray:
        """Predict the rows of each group as if the group had been left out of training."""
        # With M the inverse of the penalised kernel, a group g has the held-out residuals
        # solve(M[g, g], (M @ targets)[g]), and M = inverse_factor.T @ inverse_factor.
        inverse_factor = dtrtri(self._factor(penalty), lower=True, overwrite_c=True)[0]
        own = inverse_factor.T[self.rows]
        residuals = np.linalg.multi_dot([own, inverse_factor, self.targets])
        alone, larger = split_groups(self.group_sizes)
        residuals[alone] /= np.einsum("ij,ij->i", own, own)[alone, None]
        for group in larger:
            residuals[group] = np.linalg.solve(own[group] @ own[group].T, residuals[group])
        return (self.targets[self.rows] - residuals) / self.roots[self.rows]

    def coefficients(self, penalty: float, columns: slice) -> np.ndarray:
        """Return the map from kernel values to the given target columns."""
        factor = self._factor(penalty), True
        return self.roots * linalg.cho_solve(factor, self.targets[:, columns], check_finite=False)

    def _factor(self, penalty: float) -> np.ndarray:
        penalised = self.kernel.copy()
        penalised[np.diag_indices_from(penalised)] += penalty
        return _cholesky(penalised)


class LowRankRidge:
    """Ridge regression on kernel values to a sample of landmarks (the Nyström method).

    Rows are added block by block, and only sums of size landmarks × landmarks are kept.
    """

    def __init__(
        self,
        landmark_kernel: np.ndarray,
        held_out_kernel: np.ndarray,
        held_out_targets: np.ndarray,
        held_out_weights: np.ndarray,
        group_sizes: np.ndarray,
    ) -> None:
        """The held-out rows come group by group, and must be among those given to `add_rows`."""
        self.metric = landmark_kernel
        self.metric[np.diag_indices_from(self.metric)] += 1e-5  # landmarks may coincide
        self.normal = np.zeros_like(self.metric)
        self.moments = np.zeros((len(self.metric), held_out_targets.shape[1]))
        self.roots = root_weights(held_out_weights)
        self.kernel, self.targets = held_out_kernel * self.roots, held_out_targets * self.roots
        self.group_sizes = group_sizes

    def add_rows(self, kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Add training rows. `targets` may be a sparse array."""
        known = np.flatnonzero(weights)
        roots = root_weights(weights[known])
        weighted = kernel[known] * roots
        self.normal += weighted.T @ weighted
        self.moments += ((targets[known] * roots).T @ weighted).T

    def held_out(self, penalty: float) -> np.ndarray:
        """Predict the rows of each group as if the group had been left out of training."""
        # With H = own @ own.T the hat matrix, a group g has the held-out residuals
        # solve(I - H[g, g], its training residuals).
        inverse_factor = dtrtri(self._factor(penalty), lower=True, overwrite_c=True)[0]
        own = dtrmm(1.0, inverse_factor, self.kernel.T, lower=True).T
        residuals = self.targets - np.linalg.multi_dot([own, inverse_factor, self.moments])
        alone, larger = split_groups(self.group_sizes)
        residuals[alone] /= 1 - np.einsum("ij,ij->i", own, own)[alone, None]
        for group in larger:
            residuals[group] = _solve_identity_minus_gram(own[group], residuals[group])
        return (self.targets - residuals) / self.roots

    def coefficients(self, penalty: float, columns: slice) -> np.ndarray:
        """Return the map from kernel values to the given target columns."""
        factor = self._factor(penalty), True
        return linalg.cho_solve(factor, self.moments[:, columns], check_finite=False)

    def _factor(self, penalty: float) -> np.ndarray:
        return _cholesky(self.normal + penalty * self.metric)


Ridge = ExactRidge | LowRankRidge


def choose_penalties(
    ridge: Ridge, truth: np.ndarray, weights: np.ndarray, tasks: list[slice]
) -> list[tuple[float, np.ndarray]]:
    """Return each task's best penalty, with the held-out predictions that it gives.

    A task is a range of target columns. `truth` and `weights` are those of the held-out rows. The
    search walks along `PENALTIES` in both directions for as long as some task's error falls.
    """
    errors = np.full(len(tasks), np.inf)
    best: dict[int, tuple[float, np.ndarray]] = {}

    def improves(penalty: float) -> bool:
        try:
            predicted = ridge.held_out(penalty)
        except linalg.LinAlgError:  # the penalty is smaller than the matrix's rounding errors
            return not best
        column_errors = weights @ (predicted - truth) ** 2
        better = False
        for task, columns in enumerate(tasks):
            if (error := column_errors[columns].sum()) < errors[task]:
                errors[task], best[task] = error, (float(penalty), predicted[:, columns])
                better = True
        return better

    for penalty in PENALTIES[FIRST_PENALTY:]:
        if not improves(penalty):
            break
    if any(penalty == PENALTIES[FIRST_PENALTY] for penalty, _ in best.values()):
        for penalty in PENALTIES[FIRST_PENALTY - 1 :: -1]:
            if not improves(penalty):
                break
    return [best[task] for task in range(len(tasks))]


def root_weights(weights: np.ndarray) -> np.ndarray:
    """Return the square roots as a column. Rows scaled by them make an unweighted problem."""
    return np.sqrt(np.maximum(weights, MIN_WEIGHT))[:, None]


def split_groups(sizes: np.ndarray) -> tuple[np.ndarray, Iterator[slice]]:
    """For consecutive groups, return the rows that form a group alone, and the other groups."""
    ends = np.cumsum(sizes)
    return ends[sizes == 1] - 1, map(slice, (ends - sizes)[sizes > 1], ends[sizes > 1])


def _cholesky(symmetric: np.ndarray) -> np.ndarray:
    # The transpose is in LAPACK's memory order, which saves a copy.
    return linalg.cholesky(symmetric.T, lower=True, overwrite_a=True, check_finite=False)


def _solve_identity_minus_gram(rows: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve (I - rows @ rows.T) x = right. With many rows, Woodbury's identity is cheaper."""
    n_rows, rank = rows.shape
    if n_rows <= rank:
        return np.linalg.solve(np.eye(n_rows) - rows @ rows.T, right)
    return right + rows @ np.linalg.solve(np.eye(rank) - rows.T @ rows, rows.T @ right)
