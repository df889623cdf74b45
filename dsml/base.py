"""What all dual-label estimators share."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from dsml.labels import decode_labels, encode_labels
from dsml.metrics import correct_labels

FLOATS = (np.float64, np.float32)


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more; got {value!r}.")


def check_number(
    name: str, value: Any, *, above: float = -np.inf, least: float = -np.inf, most: float = np.inf
) -> None:
    valid = isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value))
    if not (valid and above < value and least <= value <= most):
        limits = (("above", above), ("at least", least), ("at most", most))
        wanted = " and ".join(f"{word} {limit:g}" for word, limit in limits if np.isfinite(limit))
        raise ValueError(f"{name} must be a number {wanted}; got {value!r}.")


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {choices}; got {value!r}.")


def shares(scores: np.ndarray) -> np.ndarray:
    """Scale each row's positive scores to sum to one; a row with none becomes uniform."""
    positive = np.maximum(scores, 0, dtype=np.float64)
    positive[positive.sum(axis=1) == 0] = 1
    return positive / positive.sum(axis=1, keepdims=True)


def best_codes(scores: list[np.ndarray]) -> np.ndarray:
    return np.column_stack([set_scores.argmax(axis=1) for set_scores in scores])


class DualLabelClassifier(MultiOutputMixin, ClassifierMixin, BaseEstimator):
    """Base class: validates input and maps labels to codes and back.

    A subclass implements `_fit` and `_probabilities`, and overrides `_predict_codes` if its
    prediction is not the most probable label of each set.
    """

    classes_: list[np.ndarray]

    def fit(self, X: Any, y: Any) -> Any:
        """Fit on features `X` of shape (n, d) and labels `y` of shape (n, 2)."""
        self._fit(*self._training_data(X, y))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return labels of shape (n, 2)."""
        codes = self._predict_codes(self._features(X))
        return decode_labels(self.classes_, codes)

    def predict_proba(self, X: Any) -> list[np.ndarray]:
        """Return the class probabilities of set A and of set B, in the order of `classes_`."""
        return self._probabilities(self._features(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of rows with both labels right."""
        both_right = correct_labels(y, self.predict(X)).all(axis=1)
        return float(np.average(both_right, weights=sample_weight))

    def check_params(self) -> None:
        """Raise ValueError for a bad constructor argument, without needing data."""

    def _fit(self, X: np.ndarray, codes: np.ndarray) -> None:
        raise NotImplementedError

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        raise NotImplementedError

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        return best_codes(self._probabilities(X))

    @property
    def _sizes(self) -> tuple[int, int]:
        return len(self.classes_[0]), len(self.classes_[1])

    def _training_data(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        self.check_params()
        X = validate_data(self, X, dtype=FLOATS)
        classes, codes = encode_labels(y)
        check_consistent_length(X, codes)
        self.classes_ = classes
        return X, codes

    def _features(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "classes_")
        return validate_data(self, X, dtype=FLOATS, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags
