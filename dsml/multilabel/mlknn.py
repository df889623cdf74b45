"""ML-KNN (Zhang and Zhou, 2007)."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from dsml.base import check_count, check_number, shares
from dsml.multilabel.base import MultiLabelLearner


class MLKNN(MultiLabelLearner):
    """Scores a label by its posterior, given how many of the `k` nearest rows have it.

    `smoothing` is the paper's s. With `k` or fewer training rows, all others are neighbours.
    """

    def __init__(self, k: int = 10, smoothing: float = 1.0) -> None:
        self.k = k
        self.smoothing = smoothing

    def check_params(self) -> None:
        check_count("k", self.k)
        check_number("smoothing", self.smoothing, above=0)

    def _fit_labels(self, X: np.ndarray, relevant: np.ndarray) -> None:
        self.rows_, self.relevant_ = X.copy(), relevant
        self.k_ = min(self.k, len(X) - 1)
        votes = self._neighbor_votes(None)
        prior = (self.smoothing + relevant.sum(axis=0)) / (2 * self.smoothing + len(X))
        with_label = prior * self._likelihoods(votes, relevant)
        without_label = (1 - prior) * self._likelihoods(votes, ~relevant)
        self.posteriors_ = with_label / (with_label + without_label)

    def _likelihoods(self, votes: np.ndarray, among: np.ndarray) -> np.ndarray:
        """P(j neighbours have the label) for the rows `among`, as (k + 1) × labels."""
        counts = np.array([((votes == j) & among).sum(axis=0) for j in range(self.k_ + 1)])
        return (self.smoothing + counts) / (self.smoothing * (self.k_ + 1) + counts.sum(axis=0))

    def _neighbor_votes(self, X: np.ndarray | None) -> np.ndarray:
        """With X=None, each training row is left out of its own neighbours, by index."""
        if self.k_ == 0:
            return np.zeros((1 if X is None else len(X), self.relevant_.shape[1]), dtype=np.intp)
        search = NearestNeighbors(n_neighbors=self.k_).fit(self.rows_)
        return self.relevant_[search.kneighbors(X, return_distance=False)].sum(axis=1)

    def _label_scores(self, X: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.posteriors_, self._neighbor_votes(X), axis=0)

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return shares(scores)
