"""The baseline for DSML's speed: its RBF network, written with plain library calls."""

from math import ceil
from typing import Any

import numpy as np
from scipy.linalg import lstsq
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances


class PlainRBFNetwork(ClassifierMixin, BaseEstimator):
    def __init__(self, center_ratio: float = 0.1, random_state: Any = None) -> None:
        self.center_ratio = center_ratio
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> "PlainRBFNetwork":
        self.classes_ = np.unique(y)
        self.centers_ = np.vstack([self._centers(X[y == label]) for label in self.classes_])
        between = euclidean_distances(self.centers_)
        self.width_ = between.sum() / (len(between) * (len(between) - 1))
        targets = np.where(y[:, None] == self.classes_, 1.0, -1.0)
        self.weights_ = lstsq(self._units(X), targets)[0]
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[(self._units(X) @ self.weights_).argmax(axis=1)]

    def _centers(self, rows: np.ndarray) -> np.ndarray:
        n_clusters = ceil(self.center_ratio * len(rows))
        return KMeans(n_clusters, random_state=self.random_state).fit(rows).cluster_centers_

    def _units(self, X: np.ndarray) -> np.ndarray:
        squared = euclidean_distances(X, self.centers_, squared=True)
        return np.column_stack([np.exp(-squared / (2 * self.width_**2)), np.ones(len(X))])
