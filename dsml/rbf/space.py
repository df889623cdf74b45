"""Rows prepared once for the many RBF networks that boosting fits or evaluates on them."""

from copy import copy
from dataclasses import dataclass
from typing import Any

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
GRAM_MIN_FEATURES = 128


@dataclass
class RowMeans:
    """Centres stored as weighted means of the training rows, instead of as coordinates.

    All networks of an ensemble share `rows`. One product of new rows with `rows` then gives the
    distances to every network's centres. `np.asarray` returns the coordinates.
    """

    rows: np.ndarray
    # The parts of the sparse matrix `mixture`, as plain arrays so that a model file can hold them.
    csr_parts: tuple[np.ndarray, np.ndarray, np.ndarray]
    one_hot_part: np.ndarray  # each centre's coordinates in the one-hot columns
    norms: np.ndarray  # each centre's squared length

    @property
    def mixture(self) -> csr_array:
        """The weight of each row in each centre, of shape (n_centers, n_rows)."""
        return csr_array(self.csr_parts, shape=(len(self), len(self.rows)))

    @property
    def dtype(self) -> np.dtype:
        return self.rows.dtype

    def __len__(self) -> int:
        return len(self.norms)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.hstack([self.mixture @ self.rows, self.one_hot_part], dtype=dtype)


Centers = np.ndarray | RowMeans


class RowSpace:
    """Centred rows, optionally followed by one-hot columns that are kept as class codes.

    `gram`, if present, holds the inner products of the training rows with these rows. Centres are
    means of training rows, so a distance then costs the same whatever the number of features.
    """

    def __init__(self, X: np.ndarray, origin: np.ndarray, dtype: Any) -> None:
        self.origin = origin
        self.rows = centered(X, origin, dtype)
        self.norms = squared_norms(self.rows)
        self.gram: np.ndarray | None = None
        self.codes = np.zeros(len(X), dtype=np.intp)
        self.n_codes = 0
        self.one_hot_scale = 0.0

    @classmethod
    def for_training(cls, X: np.ndarray, *, reused: bool = False) -> "RowSpace":
        """Set `reused` if several networks will be fitted, which can make `gram` worth its cost."""
        space = cls(X, X.mean(axis=0, dtype=np.float64), working_dtype(X))
        if reused and len(X) <= GRAM_MAX_ROWS and X.shape[1] >= GRAM_MIN_FEATURES:
            space.gram = space.rows @ space.rows.T
        return space

    @classmethod
    def for_prediction(cls, X: np.ndarray, origin: np.ndarray, centers: Centers) -> "RowSpace":
        """Prepare new rows for all networks that were fitted in the same space as `centers`."""
        space = cls(X, origin[: X.shape[1]], centers.dtype)
        if isinstance(centers, RowMeans):
            space.gram = centers.rows @ space.rows.T
        return space

    def with_one_hot(self, codes: np.ndarray, n_classes: int, scale: float) -> "RowSpace":
        """Return the same rows followed by the one-hot columns of `codes`, times `scale`."""
        extended = copy(self)
        extended.codes, extended.n_codes, extended.one_hot_scale = codes, n_classes, scale
        extended.norms = self.norms + scale**2
        extended.origin = np.append(self.origin, np.zeros(n_classes))
        return extended

    def products(self, members: np.ndarray) -> np.ndarray:
        """Return the inner products among some of the training rows."""
        if self.gram is None:
            rows = np.hstack([self.rows[members], self._one_hot_columns(members)])
            return rows @ rows.T
        products = self.gram.take(members, axis=0).take(members, axis=1)
        if self.n_codes:
            codes = self.codes[members]
            products += (codes[:, None] == codes) * products.dtype.type(self.one_hot_scale**2)
        return products

    def centers(self, mixture: csr_array) -> tuple[Centers, np.ndarray]:
        """Return weighted means of the training rows, and the squared distances between them.

        `mixture` has shape (n_centers, n_rows).
        """
        mixture = mixture.astype(self.rows.dtype)
        one_hot_part = mixture @ one_hot(self.codes, self.n_codes, mixture.dtype)
        one_hot_part *= self.one_hot_scale
        if self.gram is None:
            points = np.hstack([mixture @ self.rows, one_hot_part])
            return points, squared_distances(points, points)
        products = mixture @ (mixture @ self.gram).T + one_hot_part @ one_hot_part.T
        norms = products.diagonal().copy()
        parts = (mixture.data, mixture.indices, mixture.indptr)
        means = RowMeans(self.rows, parts, one_hot_part, norms)
        return means, distances_from_products(products, norms, norms)

    def distances(self, centers: Centers, selection: Any = slice(None)) -> np.ndarray:
        """Return the squared distances of the selected rows, of shape (n_rows, n_centers)."""
        codes, norms = self.codes[selection], self.norms[selection]
        if isinstance(centers, RowMeans):
            assert self.gram is not None
            products = np.ascontiguousarray((centers.mixture @ self.gram[:, selection]).T)
            if self.n_codes:
                products += (centers.one_hot_part.T * self.one_hot_scale)[codes]
            return distances_from_products(products, norms, centers.norms)
        # With the squared lengths as two more columns, one product gives the distances.
        marks = self._one_hot_columns(selection)
        rows = np.column_stack([self.rows[selection], marks, norms, np.ones_like(norms)])
        lengths = squared_norms(centers)
        squared = rows @ np.column_stack([-2 * centers, np.ones_like(lengths), lengths]).T
        return np.maximum(squared, 0, out=squared)

    def _one_hot_columns(self, selection: Any) -> np.ndarray:
        return one_hot(self.codes[selection], self.n_codes, self.rows.dtype) * self.one_hot_scale
