"""ML-RBF (Zhang, 2009)."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dsml.base import shares
from dsml.multilabel.base import MultiLabelLearner
from dsml.rbf.classifier import check_center_params
from dsml.rbf.network import MAX_CENTERS, fit_network
from dsml.rbf.space import RowSpace


class MLRBF(MultiLabelLearner):
    """One RBF network for all labels, with `center_ratio` × a label's rows as its centres."""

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
        check_center_params(self.center_ratio, self.max_centers)

    def _fit_labels(self, X: np.ndarray, relevant: np.ndarray) -> None:
        rng = check_random_state(self.random_state)
        once = np.ones(len(X), dtype=np.intp)
        self.network_, _ = fit_network(
            RowSpace(X), relevant, once, self.center_ratio, self.max_centers, rng
        )

    def _label_scores(self, X: np.ndarray) -> np.ndarray:
        return self.network_.outputs(X)

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return shares(scores + 1)
