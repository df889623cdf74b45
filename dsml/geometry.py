"""Squared distances by matrix product, and the choice of float32 or float64 for them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

BLOCK_CELLS = 2**23
# float32 is precise enough when the variance is spread over at least this many columns. When a
# few columns dominate, rounding would wipe out the contribution of the others.
FLOAT32_MIN_DIMENSION = 48


def row_blocks(n_rows: int, row_width: int) -> Iterator[slice]:
    """Cut rows into blocks, so that temporaries stay small whatever the number of rows."""
    step = max(1, BLOCK_CELLS // max(row_width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def evenly_spaced_rows(X: np.ndarray, limit: int) -> np.ndarray:
    """Return at most `limit` rows, taken at regular intervals."""
    return X[:: -(-len(X) // limit)]


def working_dtype(X: np.ndarray) -> Any:
    """Choose float32 for wide, evenly spread features, and float64 for all others."""
    variances = evenly_spaced_rows(X, 500).var(axis=0, dtype=np.float64)
    if not 1e-20 < variances.sum() < 1e20:
        return np.float64
    dimension = variances.sum() ** 2 / (variances**2).sum()
    return np.float32 if dimension >= FLOAT32_MIN_DIMENSION else np.float64


def centered(X: np.ndarray, origin: np.ndarray, dtype: Any) -> np.ndarray:
    """Return `X - origin`. Rounding to `dtype` comes last, so a large offset costs no precision."""
    return np.subtract(X, origin, out=np.empty(X.shape, dtype), casting="same_kind")


def squared_norms(X: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", X, X)


def distances_from_products(
    products: np.ndarray, row_norms: np.ndarray, column_norms: np.ndarray
) -> np.ndarray:
    """Overwrite inner products with squared distances."""
    products *= -2
    products += row_norms[:, None]
    products += column_norms
    return np.maximum(products, 0, out=products)


def squared_distances(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    return distances_from_products(X @ Y.T, squared_norms(X), squared_norms(Y))


def mean_distance(squared: np.ndarray) -> float:
    """The mean distance between different points, given all their squared distances."""
    distances = np.sqrt(squared)
    total = distances.sum(dtype=np.float64) - np.trace(distances, dtype=np.float64)
    return float(total / max(len(squared) * (len(squared) - 1), 1))
