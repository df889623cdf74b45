"""ML-KNN (Zhang and Zhou, 2007)."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from dsml.base import check_count, check_number, normalize_rows
from dsml.multilabel.base import MultiLabelLearner


class MLKNN(MultiLabelLearner):
    """ML-KNN: multi-label k nearest neighbours.

    A label's score is its posterior probability, given how many of the `k` nearest training rows
    have it. The method is from Zhang and Zhou (2007).

    Parameters
    ----------
    k : int, default=10
        The number of neighbours. With `k` or fewer training rows, all other rows are used.
    smoothing : float, default=1.0
        The pseudo-count added to every frequency; 1 is Laplace smoothing.

    Attributes
    ----------
    classes_ : list of two ndarrays
        The sorted labels of set A and of set B.
    n_features_in_ : int
        The number of features seen in `fit`.
    k_ : int
        The number of neighbours that is used.
    posteriors_ : ndarray of shape (k_ + 1, n_labels)
        Row j holds each label's probability when j neighbours have it.

    Examples
    --------
    >>> from dsml import MLKNN
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]] * 20
    >>> y = [["Audi", "SUV"], ["Audi", "van"], ["BMW", "SUV"], ["BMW", "van"]] * 20
    >>> MLKNN().fit(X, y).predict([[1, -1]]).tolist()
    [['BMW', 'SUV']]
    """

    def __init__(self, k: int = 10, smoothing: float = 1.0) -> None:
        self.k = k
        self.smoothing = smoothing

    def check_params(self) -> None:
        """Raise ValueError if a constructor argument is invalid."""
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
        """Return P(j neighbours have the label) in the rows `among`; shape (k + 1, n_labels)."""
        counts = np.array([((votes == j) & among).sum(axis=0) for j in range(self.k_ + 1)])
        return (self.smoothing + counts) / (self.smoothing * (self.k_ + 1) + counts.sum(axis=0))

    def _neighbor_votes(self, X: np.ndarray | None) -> np.ndarray:
        """Count the neighbours with each label.

        With X=None this is done for the training rows, and a row is not its own neighbour.
        """
        if self.k_ == 0:
            return np.zeros((1 if X is None else len(X), self.relevant_.shape[1]), dtype=np.intp)
        search = NearestNeighbors(n_neighbors=self.k_).fit(self.rows_)
        return self.relevant_[search.kneighbors(X, return_distance=False)].sum(axis=1)

    def _label_scores(self, X: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.posteriors_, self._neighbor_votes(X), axis=0)

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return normalize_rows(scores)
