"""The multi-class RBF network."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dsml.base import FLOATS, check_count, check_number, normalize_rows
from dsml.labels import one_hot
from dsml.rbf.network import MAX_CENTERS, fit_network
from dsml.rbf.space import RowSpace


def check_center_params(center_ratio: Any, max_centers: Any) -> None:
    check_number("center_ratio", center_ratio, above=0, most=1)
    if max_centers is not None:
        check_count("max_centers", max_centers)


class RBFNetworkClassifier(ClassifierMixin, BaseEstimator):
    """Gaussian units on k-means centres of each class, with least-squares output weights.

    Each class gets `center_ratio` × its size centres, rounded up. If that makes more than
    `max_centers`, all classes are cut in proportion, which keeps time linear in the rows.
    """

    def __init__(
        self,
        center_ratio: float = 0.1,
        random_state: Any = None,
        max_centers: int | None = MAX_CENTERS,
    ) -> None:
        self.center_ratio = center_ratio
        self.random_state = random_state
        self.max_centers = max_centers

    def check_params(self) -> None:
        """Raise ValueError for a bad constructor argument, without needing data."""
        check_center_params(self.center_ratio, self.max_centers)

    def fit(self, X: Any, y: Any) -> "RBFNetworkClassifier":
        X, y = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(y)
        self._fit_counted(RowSpace(X), y, np.ones(len(y), dtype=np.intp))
        return self

    def _fit_counted(self, space: RowSpace, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Fit as if each row stood `counts` times; return predictions for all rows."""
        self.check_params()
        classes, codes = np.unique(y, return_inverse=True)
        present = np.bincount(codes, counts) > 0
        self.classes_ = classes[present]
        self.n_features_in_ = len(space.origin)
        self.network_, outputs = fit_network(
            space,
            one_hot(codes, len(classes), bool)[:, present],
            counts,
            self.center_ratio,
            self.max_centers,
            check_random_state(self.random_state),
        )
        return self.classes_[outputs.argmax(axis=1)]

    def _outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.network_.outputs(validate_data(self, X, dtype=FLOATS, reset=False))

    def decision_function(self, X: Any) -> np.ndarray:
        """Outputs fitted to ±1; for two classes, only that of the second."""
        outputs = self._outputs(X)
        return outputs[:, 1] if outputs.shape[1] == 2 else outputs

    def predict(self, X: Any) -> np.ndarray:
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        # A least-squares fit to ±1 estimates 2p - 1.
        return normalize_rows(self._outputs(X) + 1)
