"""Learning on the indicator columns of both sets at once."""

from typing import Any

import numpy as np
from scipy.special import softmax

from dsml.base import DualLabelClassifier, best_codes
from dsml.labels import one_hot


class MultiLabelLearner(DualLabelClassifier):
    """A subclass scores all labels; the top label within each set is the prediction."""

    def decision_function(self, X: Any) -> list[np.ndarray]:
        """Return the raw scores of set A and of set B."""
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
