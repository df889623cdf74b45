"""The base class of the learners that treat both sets as one list of 0/1 labels."""

from typing import Any

import numpy as np
from scipy.special import softmax

from dsml.base import DualLabelClassifier, best_codes
from dsml.labels import one_hot


class MultiLabelLearner(DualLabelClassifier):
    """Predicts the highest-scoring label within each set.

    A subclass implements `_fit_labels` and `_label_scores`. `relevant` is a boolean array of shape
    (n_samples, n_labels) that marks each row's two true labels; set A's columns come first.
    """

    def decision_function(self, X: Any) -> list[np.ndarray]:
        """Return the raw score of every label.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        list of two ndarrays of shape (n_samples, n_classes)
            The scores for set A and for set B, with columns in the order of `classes_`.
        """
        return self._set_scores(self._features(X))

    def _fit_labels(self, X: np.ndarray, relevant: np.ndarray) -> None:
        raise NotImplementedError

    def _label_scores(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores.astype(np.float64), axis=1)

    def _fit(self, X: np.ndarray, codes: np.ndarray) -> None:
        columns = [one_hot(codes[:, index], self._sizes[index], bool) for index in (0, 1)]
        self._fit_labels(X, np.hstack(columns))

    def _set_scores(self, X: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(self._label_scores(X), [self._sizes[0]])

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        return best_codes(self._set_scores(X))

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        return [self._to_probabilities(scores) for scores in self._set_scores(X)]
