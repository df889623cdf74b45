"""ML-RBF (Zhang, 2009)."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dsml.base import normalize_rows
from dsml.multilabel.base import MultiLabelLearner
from dsml.rbf.classifier import check_center_params
from dsml.rbf.network import MAX_CENTERS, fit_network
from dsml.rbf.space import RowSpace


class MLRBF(MultiLabelLearner):
    """ML-RBF: one radial basis function network with an output for every label of both sets.

    It is built like `RBFNetworkClassifier`, with k-means run on each label's rows. The method is
    from Zhang (2009).

    Parameters
    ----------
    center_ratio : float, default=0.01
        Each label gets this share of its number of rows as centres, rounded up.
    random_state : int, RandomState instance or None, default=None
        Seeds k-means.
    max_centers : int or None, default=2500
        If there would be more centres, every label's number is reduced in proportion.

    Attributes
    ----------
    classes_ : list of two ndarrays
        The sorted labels of set A and of set B.
    n_features_in_ : int
        The number of features seen in `fit`.
    network_ : Network
        The centres, their width and the output weights.

    Examples
    --------
    >>> from dsml import MLRBF
    >>> X = [[-1, -1], [-1, 1], [1, -1], [1, 1]] * 20
    >>> y = [["Audi", "SUV"], ["Audi", "van"], ["BMW", "SUV"], ["BMW", "van"]] * 20
    >>> MLRBF(random_state=0).fit(X, y).predict([[1, -1]]).tolist()
    [['BMW', 'SUV']]
    """

    def __init__(
        self,
        center_ratio: float = 0.01,
        random_state: Any = None,
        max_centers: int | None = MAX_CENTERS,
    ) -> None:
        self.center_ratio = center_ratio
        self.random_state = random_state
        self.max_centers = max_centers

    def check_params(self) -> None:
        """Raise ValueError if a constructor argument is invalid."""
        check_center_params(self.center_ratio, self.max_centers)

    def _fit_labels(self, X: np.ndarray, relevant: np.ndarray) -> None:
        rng = check_random_state(self.random_state)
        once = np.ones(len(X), dtype=np.intp)
        self.network_, _ = fit_network(
            RowSpace.for_training(X), relevant, once, self.center_ratio, self.max_centers, rng
        )

    def _label_scores(self, X: np.ndarray) -> np.ndarray:
        return self.network_.outputs(X)

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return normalize_rows(scores + 1)
