"""Weighted kernel ridge regression, with exact leave-one-group-out predictions.

Both forms solve (matrix + penalty × metric) x = right-hand side by a Cholesky factorisation. The
same factor gives the predictions that a model fitted without a group would make for that group.
"""

from collections.abc import Iterator
from functools import lru_cache, partial

import numpy as np
from scipy import linalg

PENALTIES = np.logspace(-4, 1, 11)
FIRST_PENALTY = 0.3
# The search for a penalty goes on while the error falls by at least this share.
MIN_IMPROVEMENT = 1e-3
# Stands in for a weight of zero. The row then has no influence, but still gets a prediction.
MIN_WEIGHT = 1e-12
# float32 halves the time. It is used on large matrices that are well enough conditioned for it.
FLOAT32_MIN_ROWS = 500
FLOAT32_MIN_PENALTY = 2e-3
FLOAT32_MIN_PIVOT_RATIO = 1e-4
KEPT_FACTORS = 4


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
        single = len(self.kernel) >= FLOAT32_MIN_ROWS and penalty >= FLOAT32_MIN_PENALTY
        factor = self._factor(penalty, np.float32 if single else np.float64)
        invert = linalg.get_lapack_funcs("trtri", [factor])
        inverse_factor = invert(factor, lower=True, overwrite_c=True)[0]
        held_out = inverse_factor.T[self.rows]
        targets = self.targets.astype(held_out.dtype)
        residuals = np.linalg.multi_dot([held_out, inverse_factor, targets]).astype(np.float64)
        alone, larger = split_groups(self.group_sizes)
        residuals[alone] /= np.einsum("ij,ij->i", held_out, held_out)[alone, None]
        for group in larger:
            block = held_out[group].astype(np.float64)
            residuals[group] = np.linalg.solve(block @ block.T, residuals[group])
        return (self.targets[self.rows] - residuals) / self.roots[self.rows]

    def coefficients(self, penalty: float, columns: np.ndarray) -> np.ndarray:
        """Return the map from kernel values to the given target columns."""
        factor = self._factor(penalty, np.float64), True
        return self.roots * linalg.cho_solve(factor, self.targets[:, columns], check_finite=False)

    def _factor(self, penalty: float, dtype: type) -> np.ndarray:
        penalised: np.ndarray = self.kernel.astype(dtype)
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
        # The search ends near the best penalties, so `coefficients` can use its last factors.
        self._factor = lru_cache(KEPT_FACTORS)(partial(_low_rank_factor, self.normal, self.metric))

    def add_rows(self, kernel: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Add training rows. `targets` may be a sparse array."""
        known = np.flatnonzero(weights)
        roots = root_weights(weights[known])
        weighted = kernel[known] * roots
        self.normal += weighted.T @ weighted
        self._factor.cache_clear()
        self.moments += ((targets[known] * roots).T @ weighted).T

    def held_out(self, penalty: float) -> np.ndarray:
        """Predict the rows of each group as if the group had been left out of training."""
        # The hat matrix is H = held_out @ held_out.T, and a group g has the residuals
        # solve(I - H[g, g], its training residuals).
        factor = self._factor(penalty)
        solve = partial(linalg.solve_triangular, factor, lower=True, check_finite=False)
        held_out, moments = (
            solve(self.kernel.T.astype(factor.dtype)).T,
            self.moments.astype(factor.dtype),
        )
        # The product is the same either way, so solve for the fewer columns.
        if len(held_out) < moments.shape[1]:
            residuals = self.targets - solve(held_out.T, trans="T").T @ moments
        else:
            residuals = self.targets - held_out @ solve(moments)
        held_out = held_out.astype(np.float64)
        alone, larger = split_groups(self.group_sizes)
        residuals[alone] /= 1 - np.einsum("ij,ij->i", held_out, held_out)[alone, None]
        for group in larger:
            residuals[group] = _solve_identity_minus_gram(held_out[group], residuals[group])
        return (self.targets - residuals) / self.roots

    def coefficients(self, penalty: float, columns: np.ndarray) -> np.ndarray:
        """Return the map from kernel values to the given target columns."""
        factor = self._factor(penalty)
        moments = self.moments[:, columns].astype(factor.dtype)
        return linalg.cho_solve((factor, True), moments, overwrite_b=True, check_finite=False)


def _low_rank_factor(normal: np.ndarray, metric: np.ndarray, penalty: float) -> np.ndarray:
    # Normal equations must be factorised in float64, but the factor can often be rounded.
    penalised = penalty * metric
    penalised += normal
    factor = _cholesky(penalised)
    pivots = factor.diagonal()
    if len(factor) >= FLOAT32_MIN_ROWS and pivots.min() > FLOAT32_MIN_PIVOT_RATIO * pivots.max():
        return factor.astype(np.float32)
    return factor


Ridge = ExactRidge | LowRankRidge


def fit_tasks(
    ridge: Ridge, truth: np.ndarray, weights: np.ndarray, sizes: list[int], first_penalty: float
) -> tuple[list[float], np.ndarray, list[np.ndarray]]:
    """Choose a penalty per task. Return them, all coefficients, and each task's held-out scores.

    The tasks are consecutive target columns, `sizes` wide. `truth` and `weights` are those of the
    held-out rows. From `first_penalty`, the search walks along `PENALTIES` in both directions for
    as long as some task's held-out error falls.
    """
    task_of_column = np.repeat(np.arange(len(sizes)), sizes)
    errors, penalties = np.full(len(sizes), np.inf), np.zeros(len(sizes))
    held_out = np.zeros(truth.shape)

    def improves(penalty: float) -> bool:
        try:
            predicted = ridge.held_out(penalty)
        except linalg.LinAlgError:  # the penalty is smaller than the matrix's rounding errors
            return not penalties.any()
        found = np.bincount(task_of_column, weights @ (predicted - truth) ** 2)
        better, clearly = found < errors, found < errors * (1 - MIN_IMPROVEMENT)
        errors[better], penalties[better] = found[better], penalty
        np.copyto(held_out, predicted, where=better[task_of_column])
        return bool(clearly.any())

    start = int(np.abs(np.log(PENALTIES / first_penalty)).argmin())
    for penalty in PENALTIES[start:]:
        if not improves(penalty):
            break
    if PENALTIES[start] in penalties:
        for penalty in PENALTIES[:start][::-1]:
            if not improves(penalty):
                break

    columns = {p: np.flatnonzero(penalties[task_of_column] == p) for p in np.unique(penalties)}
    solved = np.hstack([ridge.coefficients(penalty, part) for penalty, part in columns.items()])
    coefficients = solved[:, np.argsort(np.concatenate(list(columns.values())))]
    return penalties.tolist(), coefficients, np.hsplit(held_out, np.cumsum(sizes)[:-1])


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
