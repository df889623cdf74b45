"""Least squares by Cholesky, or by the slower pivoted QR if the system is ill-conditioned."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from scipy import linalg
from scipy.linalg.blas import sgemm, ssyrk
from scipy.linalg.lapack import dpocon, dpotrf, spotrf
from scipy.sparse import csr_array

Matrix: TypeAlias = np.ndarray | csr_array
Blocks = Callable[[], Iterable[tuple[Matrix, np.ndarray]]]

# The normal equations square the condition number. Below this limit, their solution has fewer than
# three correct digits.
MIN_RECIPROCAL_CONDITION = 1e-13
# A diagonal that is raised by this share keeps Cholesky from failing on rounding errors.
FLOAT32_SHIFT = 2e-6
FLOAT32_TOLERANCE, FLOAT32_MAX_STEPS = 0.01, 6


def solve_least_squares(blocks: Blocks, noise: float) -> np.ndarray:
    """Minimise |design @ w - targets|, where `blocks()` yields float64 row blocks of both.

    `noise` is the design's relative rounding error. Directions with a smaller relative singular
    value are ignored, and the solution of minimum norm is returned.
    """
    weights = _by_cholesky(blocks, noise)
    return _by_pivoted_qr(blocks, noise) if weights is None else weights


def solve_in_float32(
    units: np.ndarray, targets: np.ndarray, counts: np.ndarray
) -> np.ndarray | None:
    """Weighted least squares with a bias, which is the last row. `units` is overwritten.

    The normal equations take half the time in float32, but are too inexact to give the solution.
    So they guide conjugate gradients. Return None if a few steps of those are not enough.
    """
    shares, scale = counts / counts.sum(), np.sqrt(counts, dtype=np.float32)[:, None]
    # Wide units have much in common. Without that part, the system is far better conditioned.
    mean, target_mean = shares.astype(np.float32) @ units, shares @ targets
    units -= mean
    units *= scale
    # NumPy and SciPy each have their own threads, which get in each other's way when both are used.
    normal = ssyrk(1, units.T)
    normal[np.diag_indices_from(normal)] *= 1 + FLOAT32_SHIFT
    factor, failed = spotrf(normal, overwrite_a=True, clean=False)
    residuals = ((targets - target_mean) * scale).astype(np.float32)
    enough = (FLOAT32_TOLERANCE * np.linalg.norm(residuals, axis=0)) ** 2
    weights, direction, previous = np.zeros((len(mean), targets.shape[1])), 0, np.inf
    for _ in range(0 if failed or not enough.all() else FLOAT32_MAX_STEPS):
        moments = sgemm(1, residuals.T, units.T, trans_b=True).T
        guess = linalg.cho_solve((factor, False), moments, check_finite=False)
        # For each output, this is about the squared distance to its exact values.
        if ((left := (guess * moments).sum(axis=0)) <= enough).all():
            weights += guess
            return np.vstack([weights, target_mean - mean @ weights])
        direction, previous = guess + left / previous * direction, left
        change = sgemm(1, units.T, direction, trans_a=True)
        length = left / (change**2).sum(axis=0)
        weights += length * direction
        residuals -= length * change
    return None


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
