"""Training rows, prepared once for the many networks that boosting fits on them."""

from copy import copy

import numpy as np
from scipy.sparse import csr_array

from dsml.geometry import (
    centered,
    distances_from_products,
    squared_distances,
    squared_norms,
    working_dtype,
)
from dsml.labels import one_hot

GRAM_MAX_ROWS = 6000


class RowSpace:
    """Centred rows, optionally followed by one-hot columns that are never stored.

    With `reused=True` and few rows, their Gram matrix is kept. Centres are mixtures of rows,
    so every later distance then costs the same whatever the number of features.
    """

    def __init__(self, X: np.ndarray, *, reused: bool = False) -> None:
        self.origin = X.mean(axis=0, dtype=np.float64)
        self.rows = centered(X, self.origin, working_dtype(X))
        self.norms = squared_norms(self.rows)
        keep_gram = reused and len(X) <= GRAM_MAX_ROWS and X.shape[1] >= 128
        self.gram = self.rows @ self.rows.T if keep_gram else None
        self.hints = np.zeros(len(X), dtype=np.intp)
        self.n_hints = 0
        self.hint_scale = 0.0

    def with_one_hot(self, codes: np.ndarray, n_classes: int, scale: float) -> "RowSpace":
        extended = copy(self)
        extended.hints, extended.n_hints, extended.hint_scale = codes, n_classes, scale
        extended.norms = self.norms + scale**2
        extended.origin = np.append(self.origin, np.zeros(n_classes))
        return extended

    def products(self, members: np.ndarray) -> np.ndarray:
        """Inner products among some rows."""
        if self.gram is None:
            rows = self.rows[members]
            products = rows @ rows.T
        else:
            products = self.gram[members][:, members]
        if self.n_hints:
            hints = self.hints[members]
            products += (hints[:, None] == hints) * products.dtype.type(self.hint_scale**2)
        return products


class Centers:
    """Points that are weighted means of a space's rows; `mixture` is centres × rows."""

    def __init__(self, space: RowSpace, mixture: csr_array) -> None:
        self._space = space
        self._mixture = mixture = mixture.astype(space.rows.dtype)
        self._features = mixture @ space.rows
        self._hints = mixture @ one_hot(space.hints, space.n_hints, mixture.dtype)
        self._hints *= space.hint_scale
        self.points = np.hstack([self._features, self._hints])
        self._norms = squared_norms(self.points)
        self._row_products = None if space.gram is None else (mixture @ space.gram).T

    def from_rows(self, rows: np.ndarray) -> np.ndarray:
        """Squared distances, rows × centres."""
        space = self._space
        if self._row_products is None:
            products = space.rows[rows] @ self._features.T
        else:
            products = self._row_products[rows]
        if space.n_hints:
            products += (self._hints.T * space.hint_scale)[space.hints[rows]]
        return distances_from_products(products, space.norms[rows], self._norms)

    def from_each_other(self) -> np.ndarray:
        if self._row_products is None:
            return squared_distances(self.points, self.points)
        products = self._mixture @ self._row_products + self._hints @ self._hints.T
        return distances_from_products(products, self._norms, self._norms)
