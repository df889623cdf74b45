"""RBF networks with one output per label, fitted on rows that may count several times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from dsml.geometry import mean_distance, row_blocks
from dsml.rbf.kmeans import cluster
from dsml.rbf.least_squares import Matrix, solve_in_float32, solve_least_squares
from dsml.rbf.space import Centers, RowSpace

MAX_CENTERS = 2500
# k-means is quadratic in a label's rows, so it sees a sample of larger labels.
KMEANS_MAX_ROWS = 6000
# Up to this size the units of all training rows are kept in memory; above it they are recomputed.
KEPT_UNITS_MAX_CELLS = 2**26
SPARSE_MAX_DENSITY = 0.1
# With fewer centres, least squares in float64 takes little of the time.
FLOAT32_MIN_CENTERS = 500


@dataclass
class Network:
    """Gaussian units of one width, and linear outputs with a bias, fitted to ±1."""

    origin: np.ndarray
    centers: Centers  # relative to origin
    width: float  # the standard deviation of a unit
    weights: np.ndarray  # shape (n_centers + 1, n_labels); the last row is the bias

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return the outputs for `X`, of shape (n_samples, n_labels)."""
        centers, result = np.asarray(self.centers), []
        for block in row_blocks(len(X), max(centers.shape)):
            distances = RowSpace(X[block], self.origin, centers.dtype).distances(centers)
            result.append(self.combine(self.units(distances)))
        return np.vstack(result)

    def outputs_in(self, space: RowSpace, selection: Any = slice(None)) -> np.ndarray:
        """Return the outputs for rows that are already prepared."""
        return self.combine(self.units(space.distances(self.centers, selection)))

    def units(self, distances: np.ndarray) -> Matrix:
        """Overwrite squared distances to the centres with the units' activations."""
        distances *= -0.5 / self.width**2
        return np.exp(distances, out=distances)

    def combine(self, units: Matrix) -> np.ndarray:
        """Turn the units' activations into the outputs."""
        dtype = units.dtype if units.shape[1] > FLOAT32_MIN_CENTERS else np.float64
        return units @ self.weights[:-1].astype(dtype) + self.weights[-1]

    def equations(
        self, units: Matrix, relevant: np.ndarray, row_scale: np.ndarray
    ) -> tuple[Matrix, np.ndarray]:
        """Return the design matrix and the targets that `weights` solves, with scaled rows."""
        design = np.empty((units.shape[0], units.shape[1] + 1))
        np.multiply(units, row_scale, out=design[:, :-1])
        design[:, -1:] = row_scale
        return design, np.where(relevant, row_scale, -row_scale)


class NormalizedNetwork(Network):
    """The paper's network: a row's units sum to one, there is no bias, and targets are 0 or 1."""

    def units(self, distances: np.ndarray) -> Matrix:
        """Return the normalised units, as a sparse matrix if nearly all are negligible.

        The paper's units narrow as the training set grows, so with many rows only a few dozen
        centres matter to each row, and least squares on a sparse matrix is much faster.
        """
        # Shifting by the nearest centre leaves the result as it is, and keeps the units of a far
        # row from all underflowing to zero.
        distances -= distances.min(axis=1, keepdims=True)
        distances *= -0.5 / self.width**2
        log_negligible = log(np.finfo(distances.dtype).eps / 10)
        matters = distances > log_negligible
        if np.count_nonzero(matters) > SPARSE_MAX_DENSITY * matters.size:
            # The floor avoids denormal numbers, which are slow.
            units = np.exp(np.maximum(distances, 2 * log_negligible, out=distances), out=distances)
            units /= units.sum(axis=1, keepdims=True)
            return units
        rows, columns = np.divmod(np.flatnonzero(matters), distances.shape[1])
        values = np.exp(distances[rows, columns], dtype=np.float64)
        values /= np.bincount(rows, values)[rows]
        return csr_array((values, (rows, columns)), shape=distances.shape)

    def combine(self, units: Matrix) -> np.ndarray:
        # Outputs are moved from 0…1 to the ±1 of `Network`, which keeps their order.
        return 2 * (units @ self.weights) - 1

    def equations(
        self, units: Matrix, relevant: np.ndarray, row_scale: np.ndarray
    ) -> tuple[Matrix, np.ndarray]:
        return units * row_scale, relevant * row_scale


def fit_network(
    space: RowSpace,
    relevant: np.ndarray,
    counts: np.ndarray,
    center_ratio: float,
    max_centers: int | None,
    rng: np.random.RandomState,
    spread: float | None = None,
) -> tuple[Network, Callable[[], np.ndarray]]:
    """Return the network, and a function that gives its outputs for all rows of the space.

    `relevant` has shape (n_rows, n_labels) and marks each row's labels. `counts` says how often
    each row is in the training sample. With `spread`, the paper's S, the paper's network is fitted.
    """
    mixture = _place_centers(space, relevant, counts, center_ratio, max_centers, rng)
    network = _unfitted_network(space, mixture, spread)
    n_rows, n_centers = len(counts), len(network.centers)
    kept = None
    if n_rows * n_centers <= KEPT_UNITS_MAX_CELLS:
        kept = network.units(space.distances(network.centers))

    def units_of(rows: np.ndarray | slice) -> Matrix:
        if kept is not None:
            return kept[rows]
        return network.units(space.distances(network.centers, rows))

    def equations() -> Iterator[tuple[Matrix, np.ndarray]]:
        # In least squares, a row that occurs c times equals that row once, multiplied by √c.
        sampled = np.flatnonzero(counts)
        for block in row_blocks(len(sampled), n_centers):
            rows = sampled[block]
            yield network.equations(units_of(rows), relevant[rows], np.sqrt(counts[rows])[:, None])

    def outputs() -> np.ndarray:
        blocks = row_blocks(n_rows, n_centers)
        return np.vstack([network.combine(units_of(block)) for block in blocks])

    precision = float(np.finfo(space.rows.dtype).eps)
    if spread is not None:
        # This is the tolerance of a pseudo-inverse, which gives the paper's minimum-norm solution.
        precision = max(precision, n_rows * float(np.finfo(np.float64).eps))
    weights = None
    if (
        spread is None
        and kept is not None
        and kept.dtype == np.float32
        and n_centers > FLOAT32_MIN_CENTERS
    ):
        rows = np.flatnonzero(counts)
        weights = solve_in_float32(kept[rows], np.where(relevant[rows], 1.0, -1.0), counts[rows])
    network.weights = solve_least_squares(equations, precision) if weights is None else weights
    return network, outputs


def _unfitted_network(space: RowSpace, mixture: csr_array, spread: float | None) -> Network:
    """Return a network with its centres and width. If all centres coincide, any width will do."""
    centers, between = space.centers(mixture)
    if spread is None:
        return Network(space.origin, centers, mean_distance(between) or 1.0, np.empty(0))
    total = between.sum(dtype=np.float64) - np.trace(between, dtype=np.float64)
    beta = float(total / max(len(between) * (len(between) - 1), 1)) or 1.0
    # The paper's unit is exp(-distance² / (S·β)), so 2·width² = S·β.
    return NormalizedNetwork(space.origin, centers, (spread * beta / 2) ** 0.5, np.empty(0))


def _place_centers(
    space: RowSpace,
    relevant: np.ndarray,
    counts: np.ndarray,
    center_ratio: float,
    max_centers: int | None,
    rng: np.random.RandomState,
) -> csr_array:
    """Run k-means within each label; return the weight of each row in each centre."""
    members = [np.flatnonzero(column & (counts > 0)) for column in relevant.T]
    sizes = np.array([counts[rows].sum() for rows in members])
    wanted = np.ceil(np.round(center_ratio * sizes, 9))  # in floats, 0.1 * 30 is just over 3
    if max_centers is not None and wanted.sum() > max_centers:
        wanted = np.maximum(np.floor(wanted * max_centers / wanted.sum()), 1)
    mixtures = []
    for rows, n_clusters in zip(members, wanted.astype(int), strict=True):
        limit = max(KMEANS_MAX_ROWS, n_clusters)
        if len(rows) > limit:
            rows = np.sort(rng.choice(rows, limit, replace=False))
        local = cluster(space.products(rows), counts[rows], min(n_clusters, len(rows)), rng)
        shape = (local.shape[0], len(counts))
        mixtures.append(csr_array((local.data, rows[local.indices], local.indptr), shape=shape))
    return vstack(mixtures, format="csr")
