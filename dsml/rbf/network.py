"""An RBF network with one output per label, fitted on rows that may count several times."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from dsml.geometry import centered, mean_distance, row_blocks, squared_distances
from dsml.rbf.kmeans import cluster
from dsml.rbf.least_squares import solve_least_squares
from dsml.rbf.space import Centers, RowSpace

MAX_CENTERS = 2500
# k-means is quadratic in a label's rows, so it sees a sample of larger labels.
KMEANS_MAX_ROWS = 6000
KEPT_UNITS_MAX_CELLS = 2**26


@dataclass
class Network:
    origin: np.ndarray
    centers: np.ndarray  # relative to origin
    width: float
    weights: np.ndarray  # centres × labels, and the bias as a last row

    def outputs(self, X: np.ndarray) -> np.ndarray:
        result = []
        for block in row_blocks(len(X), max(self.centers.shape)):
            rows = centered(X[block], self.origin, self.centers.dtype)
            units = _units(squared_distances(rows, self.centers), self.width)
            result.append(_outputs(units, self.weights))
        return np.vstack(result)


def _units(distances: np.ndarray, width: float) -> np.ndarray:
    distances *= -0.5 / width**2
    return np.exp(distances, out=distances)


def _outputs(units: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return units @ weights[:-1] + weights[-1]


def fit_network(
    space: RowSpace,
    relevant: np.ndarray,
    counts: np.ndarray,
    center_ratio: float,
    max_centers: int | None,
    rng: np.random.RandomState,
) -> tuple[Network, np.ndarray]:
    """Return the network, and its outputs for all rows of the space.

    `relevant` is a rows × labels mask. `counts` says how often each row is in the sample.
    """
    members = [np.flatnonzero(column & (counts > 0)) for column in relevant.T]
    centers = Centers(space, _place_centers(space, members, counts, center_ratio, max_centers, rng))
    width = mean_distance(centers.from_each_other()) or 1.0
    n_rows, n_centers = len(counts), len(centers.points)
    blocks = [np.arange(n_rows)[block] for block in row_blocks(n_rows, n_centers)]
    kept = None
    if n_rows * n_centers <= KEPT_UNITS_MAX_CELLS:
        kept = _units(centers.from_rows(np.arange(n_rows)), width)

    def units_of(rows: np.ndarray) -> np.ndarray:
        return _units(centers.from_rows(rows), width) if kept is None else kept[rows]

    def weighted_system() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        sampled = np.flatnonzero(counts)
        for block in row_blocks(len(sampled), n_centers):
            rows = sampled[block]
            root_counts = np.sqrt(counts[rows])[:, None]
            design = np.empty((len(rows), n_centers + 1))
            np.multiply(units_of(rows), root_counts, out=design[:, :-1])
            design[:, -1:] = root_counts
            yield design, np.where(relevant[rows], root_counts, -root_counts)

    weights = solve_least_squares(weighted_system, float(np.finfo(space.rows.dtype).eps))
    outputs = np.vstack([_outputs(units_of(rows), weights) for rows in blocks])
    return Network(space.origin, centers.points, width, weights), outputs


def _place_centers(
    space: RowSpace,
    members: Sequence[np.ndarray],
    counts: np.ndarray,
    center_ratio: float,
    max_centers: int | None,
    rng: np.random.RandomState,
) -> csr_array:
    """Run k-means within each label; return all centres as mixtures of the space's rows."""
    sizes = np.array([counts[rows].sum() for rows in members])
    wanted = np.ceil(np.round(center_ratio * sizes, 9))  # 0.1 * 30 is just over 3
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
