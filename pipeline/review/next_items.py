"""Choosing the unlabelled items whose labels would teach the model most."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

# A longer shortlist gives more varied picks, and a shorter one more uncertain picks.
SHORTLIST_PER_PICK = 5
# Clustering takes at most this many rows, reduced to this many principal components.
MAX_CLUSTERED = 2000
MAX_COLUMNS = 64


def pick_items(X: np.ndarray, confidence: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Return at most `count` row numbers of `X`, the most uncertain first.

    `confidence` is the probability of each row's predicted pair. The least confident rows are
    shortlisted and grouped into `count` clusters by k-means, and each cluster gives the row
    nearest to its centre. So the picks are uncertain and also unlike each other.
    """
    shortlist = _least_confident(X, confidence, SHORTLIST_PER_PICK * count)
    if len(shortlist) <= count:
        return shortlist
    return shortlist[np.sort(_nearest_of_each(*_cluster(X[shortlist], count, seed)))]


def typical_items(X: np.ndarray, labelled: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Return at most `count` row numbers of `X`: the middles of clusters that have no label yet.

    The largest clusters come first. This follows TypiClust (Hacohen, Dekel and Weinshall 2022).
    """
    order = np.random.default_rng(seed).random(len(X))
    pool = _least_confident(X, order, max(MAX_CLUSTERED, SHORTLIST_PER_PICK * count))
    if len(pool) <= count:
        return pool
    rows = np.vstack([X[pool], labelled])
    clusters, distance = _cluster(rows, min(count + len(labelled), len(pool)), seed)
    own, sizes = clusters[: len(pool)], np.bincount(clusters)
    n_labelled = np.bincount(clusters[len(pool) :], minlength=len(sizes))
    middles = _nearest_of_each(own, distance[: len(pool)])
    return pool[middles[np.lexsort((-sizes[own[middles]], n_labelled[own[middles]]))][:count]]


def _cluster(X: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's cluster, and its distance to that cluster's centre."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # A column may have only missing values.
        warnings.simplefilter("ignore", ConvergenceWarning)
        points = np.nan_to_num(StandardScaler().fit_transform(X))
        if min(points.shape) > MAX_COLUMNS:
            points = PCA(MAX_COLUMNS, svd_solver="randomized", random_state=seed).fit_transform(
                points
            )
        kmeans = KMeans(count, n_init=1, random_state=seed).fit(points)
    return kmeans.labels_, np.linalg.norm(points - kmeans.cluster_centers_[kmeans.labels_], axis=1)


def _nearest_of_each(clusters: np.ndarray, distance: np.ndarray) -> np.ndarray:
    nearest_first = np.argsort(distance, kind="stable")
    return nearest_first[np.unique(clusters[nearest_first], return_index=True)[1]]


def _least_confident(X: np.ndarray, confidence: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` row numbers, least confident first. Of equal rows, one is kept."""
    distinct: dict[bytes, int] = {}
    for row in np.argsort(confidence, kind="stable"):
        if len(distinct) == count:
            break
        distinct.setdefault(X[row].tobytes(), row)
    return np.array(list(distinct.values()), dtype=int)
