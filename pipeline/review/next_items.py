"""Choosing the unlabelled items whose labels would teach the model most."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

# A longer shortlist gives more varied picks, and a shorter one more uncertain picks.
SHORTLIST_PER_PICK = 5


def pick_items(X: np.ndarray, confidence: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Return at most `count` row numbers of `X`, the most uncertain first.

    `confidence` is the probability of each row's predicted pair. The least confident rows are
    shortlisted and grouped into `count` clusters by k-means, and each cluster gives the row
    nearest to its centre. So the picks are uncertain and also unlike each other.
    """
    shortlist = _least_confident(X, confidence, SHORTLIST_PER_PICK * count)
    if len(shortlist) <= count:
        return shortlist
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # A column may have only missing values.
        warnings.simplefilter("ignore", ConvergenceWarning)
        points = np.nan_to_num(StandardScaler().fit_transform(X[shortlist]))
        kmeans = KMeans(count, n_init=1, random_state=seed).fit(points)
    distance = np.linalg.norm(points - kmeans.cluster_centers_[kmeans.labels_], axis=1)
    nearest_first = np.argsort(distance, kind="stable")
    _, first_of_cluster = np.unique(kmeans.labels_[nearest_first], return_index=True)
    return shortlist[np.sort(nearest_first[first_of_cluster])]


def _least_confident(X: np.ndarray, confidence: np.ndarray, count: int) -> np.ndarray:
    """Return up to `count` row numbers, least confident first. Of equal rows, one is kept."""
    distinct: dict[bytes, int] = {}
    for row in np.argsort(confidence, kind="stable"):
        if len(distinct) == count:
            break
        distinct.setdefault(X[row].tobytes(), row)
    return np.array(list(distinct.values()), dtype=int)
