"""Exact weighted kernel ridge regression, with leave-one-group-out predictions.

One Cholesky factorisation gives the coefficients, and also the predictions that a model fitted
without a group would make for that group.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import linalg

PENALTIES = np.logspace(-4, 1, 11)
FIRST_PENALTY = 0.3
# The search for a penalty goes on while the error falls by at least this share.
MIN_IMPROVEMENT = 1e-3
# Stands in for a weight of zero. The row then has no influence, but still gets a prediction.
MIN_WEIGHT = 1e-12
# float32 halves time and memory. It is exact enough if the penalty is at least this much per row.
FLOAT32_MIN_PENALTY_PER_ROW = 1e-6
FLOAT32_MIN_ROWS = 500
# The factor is stored in panels of this many columns, which leaves out its empty upper half.
PANEL_WIDTH = 1024

# Returns a new array with the kernel values between two ranges of the training rows.
Kernel = Callable[[slice, slice], np.ndarray]


def solve_ridge(
    kernel: Kernel, targets: np.ndarray, weights: np.ndarray, sizes: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients, and the held-out predictions for the last rows.

    Those rows form consecutive groups of the given `sizes`.
    """
    dtype = np.float32 if suits_float32(len(targets), penalty) else np.float64
    roots: Any = root_weights(weights).astype(dtype)
    factor = _Cholesky(kernel, roots, penalty)
    dual = factor.solve((targets * roots).astype(dtype))
    # With M the inverse of the penalised kernel, a group g has the held-out residuals
    # solve(M[g, g], dual[g]). For the last rows, M needs only the factor's last corner.
    first = len(targets) - sizes.sum()
    inverse = factor.inverse_corner(first).T
    residuals = dual[first:].astype(np.float64)
    alone, larger = split_groups(sizes)
    diagonal: Any = np.einsum("ij,ij->i", inverse, inverse)
    residuals[alone] /= diagonal[alone, None]
    for group in larger:
        block = inverse[group, group.start :].astype(np.float64)
        residuals[group] = np.linalg.solve(block @ block.T, residuals[group])
    return roots * dual, targets[first:] - residuals / roots[first:]


def suits_float32(n_rows: int, penalty: float) -> bool:
    return n_rows >= FLOAT32_MIN_ROWS and penalty >= FLOAT32_MIN_PENALTY_PER_ROW * n_rows


class _Cholesky:
    """The lower factor of roots × kernel × roots + penalty. Its panels start at the diagonal."""

    def __init__(self, kernel: Kernel, roots: np.ndarray, penalty: float) -> None:
        self.panels: list[tuple[slice, np.ndarray]] = []
        for start in range(0, len(roots), PANEL_WIDTH):
            columns = slice(start, min(start + PANEL_WIDTH, len(roots)))
            panel = kernel(slice(start, None), columns).astype(roots.dtype, copy=False)
            panel *= roots[start:]
            panel *= roots[columns].T
            width = panel.shape[1]
            panel[np.diag_indices(width)] += penalty
            gemm, trsm = linalg.get_blas_funcs(["gemm", "trsm"], [panel])
            # The transposes are in the memory order of BLAS, so these calls work in place.
            for done, earlier in self.panels:
                below = earlier[start - done.start :].T
                gemm(-1, below[:, :width], below, 1, panel.T, trans_a=True, overwrite_c=True)
            panel[:width] = linalg.cholesky(panel[:width], lower=True, check_finite=False)
            if len(panel) > width:
                trsm(1, panel[:width].T, panel[width:].T, trans_a=True, overwrite_b=True)
            self.panels.append((columns, panel))

    def solve(self, right: np.ndarray) -> np.ndarray:
        """Overwrite `right` with the solution of factor @ factor.T @ x = right."""
        for columns, panel in self.panels:
            top, below = np.vsplit(panel, [panel.shape[1]])
            right[columns] = _solve_lower(top, right[columns], "N")
            right[columns.stop :] -= below @ right[columns]
        for columns, panel in reversed(self.panels):
            top, below = np.vsplit(panel, [panel.shape[1]])
            right[columns] = _solve_lower(
                top, right[columns] - below.T @ right[columns.stop :], "T"
            )
        return right

    def inverse_corner(self, first: int) -> np.ndarray:
        """Invert factor[first:, first:]. This uses the factor up, to keep memory low."""
        columns, panel = self.panels[-1]
        corner = np.zeros((columns.stop - first,) * 2, panel.dtype, order="F")
        while self.panels and self.panels[-1][0].stop > first:
            columns, panel = self.panels.pop()
            skipped, at = max(first - columns.start, 0), max(columns.start - first, 0)
            corner[at:, at : columns.stop - first] = panel[skipped:, skipped:]
        self.panels.clear()
        return linalg.get_lapack_funcs("trtri", [corner])(corner, lower=True, overwrite_c=True)[0]


def _solve_lower(factor: np.ndarray, right: np.ndarray, trans: str) -> np.ndarray:
    return linalg.solve_triangular(factor, right, trans, lower=True, check_finite=False)


def fit_tasks(
    kernel: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    group_sizes: np.ndarray,
    task_sizes: list[int],
    first_penalty: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose a penalty per task. Return them, the coefficients and the held-out predictions.

    The tasks are consecutive target columns, `task_sizes` wide. From `first_penalty`, the search
    walks along `PENALTIES` in both directions for as long as some task's held-out error falls.
    """
    tasks, last = np.repeat(np.arange(len(task_sizes)), task_sizes), slice(-group_sizes.sum(), None)
    errors, penalties = np.full(len(task_sizes), np.inf), np.zeros(len(task_sizes))
    coefficients, held_out = np.zeros(targets.shape), np.zeros(targets[last].shape)

    def improves(penalty: float) -> bool:
        try:
            solved, predicted = solve_ridge(
                lambda *ranges: kernel[ranges].copy(), targets, weights, group_sizes, penalty
            )
        except linalg.LinAlgError:  # the penalty is smaller than the matrix's rounding errors
            return not penalties.any()
        found = np.bincount(tasks, weights[last] @ (predicted - targets[last]) ** 2)
        better, clearly = found < errors, found < errors * (1 - MIN_IMPROVEMENT)
        errors[better], penalties[better] = found[better], penalty
        np.copyto(coefficients, solved, where=better[tasks])
        np.copyto(held_out, predicted, where=better[tasks])
        return bool(clearly.any())

    start = int(np.abs(np.log(PENALTIES / first_penalty)).argmin())
    for penalty in PENALTIES[start:]:
        if not improves(penalty):
            break
    if PENALTIES[start] in penalties:
        for penalty in PENALTIES[:start][::-1]:
            if not improves(penalty):
                break
    return penalties, coefficients, held_out


def root_weights(weights: np.ndarray) -> np.ndarray:
    """Return the square roots as a column. Rows scaled by them make an unweighted problem."""
    return np.sqrt(np.maximum(weights, MIN_WEIGHT))[:, None]


def split_groups(sizes: np.ndarray) -> tuple[np.ndarray, Iterator[slice]]:
    """For consecutive groups, return the rows that form a group alone, and the other groups."""
    ends = np.cumsum(sizes)
    return ends[sizes == 1] - 1, map(slice, (ends - sizes)[sizes > 1], ends[sizes > 1])
