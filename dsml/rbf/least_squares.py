"""Least squares by Cholesky, or by the slower pivoted QR if the system is ill-conditioned."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from scipy import linalg
from scipy.linalg.lapack import dpocon, dpotrf
from scipy.sparse import csr_array

Matrix: TypeAlias = np.ndarray | csr_array
Blocks = Callable[[], Iterable[tuple[Matrix, np.ndarray]]]

# The normal equations square the condition number. Below this limit, their solution has fewer than
# three correct digits.
MIN_RECIPROCAL_CONDITION = 1e-13


def solve_least_squares(blocks: Blocks, noise: float) -> np.ndarray:
    """Minimise |design @ w - targets|, where `blocks()` yields float64 row blocks of both.

    `noise` is the design's relative rounding error. Directions with a smaller relative singular
    value are ignored, and the solution of minimum norm is returned.
    """
    weights = _by_cholesky(blocks, noise)
    return _by_pivoted_qr(blocks, noise) if weights is None else weights


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _by_cholesky(blocks: Blocks, noise: float) -> np.ndarray | None:
    parts = ((_dense(design.T @ design), design.T @ targets) for design, targets in blocks())
    normal, moments = next(parts)
    for more_normal, more_moments in parts:
        normal += more_normal
        moments += more_moments
    norm = np.abs(normal).sum(axis=0).max()
    factor, failed = dpotrf(normal.T, overwrite_a=True)
    if failed or dpocon(factor, norm)[0] < max(MIN_RECIPROCAL_CONDITION, noise**2):
        return None
    return linalg.cho_solve((factor, False), moments, check_finite=False)


def _by_pivoted_qr(blocks: Blocks, noise: float) -> np.ndarray:
    reduced = None
    for design, targets in blocks():
        width = design.shape[1]
        block = np.hstack([_dense(design), targets])
        if reduced is not None:
            # The triangular factor replaces all earlier rows, which keeps memory constant.
            block = np.vstack([np.linalg.qr(reduced, mode="r"), block])
        reduced = block
    assert reduced is not None
    design, targets = reduced[:, :width], reduced[:, width:]
    return linalg.lstsq(design, targets, cond=noise, lapack_driver="gelsy", check_finite=False)[0]
