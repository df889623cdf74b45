"""Weighted k-means from inner products. scikit-learn's KMeans needs the coordinates."""

import numpy as np
from scipy.sparse import csr_array

from dsml.geometry import distances_from_products

MAX_ITERATIONS = 100


def cluster(
    products: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.RandomState
) -> csr_array:
    """Return the weight of each point in each cluster's mean; shape (n_clusters, n_points).

    There are fewer clusters when too few points differ. `products` is overwritten.
    """
    norms = products.diagonal().copy()
    distances = distances_from_products(products, norms, norms)
    weights = weights.astype(distances.dtype)
    assigned = distances[_seeds(distances, weights, n_clusters, rng)].argmin(axis=0)
    for _ in range(MAX_ITERATIONS):
        assigned = np.unique(assigned, return_inverse=True)[1]
        mixture = _means(assigned, weights)
        # The squared distance to a cluster's mean is the mean squared distance to its members,
        # minus half the mean squared distance among the members.
        to_members = mixture @ distances
        own = to_members[assigned, np.arange(len(assigned))]
        to_members -= (mixture @ own)[:, None] / 2
        nearest = to_members.argmin(axis=0)
        if np.array_equal(nearest, assigned):
            break
        assigned = nearest
    return mixture


def _means(assigned: np.ndarray, weights: np.ndarray) -> csr_array:
    order = np.argsort(assigned, kind="stable")
    mixing = (weights / np.bincount(assigned, weights)[assigned]).astype(weights.dtype)
    starts = np.append(0, np.cumsum(np.bincount(assigned)))
    return csr_array((mixing[order], order, starts), shape=(len(starts) - 1, len(assigned)))


def _seeds(
    distances: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.RandomState
) -> list[int]:
    """Greedy k-means++: draw a few candidates, and keep the one that lowers the inertia most."""
    draws = rng.random_sample((n_clusters, 2 + int(np.log(n_clusters))))
    seeds = [int(np.searchsorted(np.cumsum(weights, dtype=float), draws[0, 0] * weights.sum()))]
    closest = distances[seeds[0]]
    for draw in draws[1:]:
        cumulative = (closest * weights).cumsum(dtype=float)
        if cumulative[-1] <= 0:
            break
        candidates = cumulative.searchsorted(draw * cumulative[-1])
        outcomes = np.minimum(closest, distances[candidates])
        best = (outcomes @ weights).argmin()
        closest = outcomes[best]
        seeds.append(int(candidates[best]))
    return seeds
