"""The paper's three ways of reducing two label sets to ordinary classification."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dsml.base import DualLabelClassifier, check_choice
from dsml.labels import pair_codes
from dsml.learners import BaseLearner, with_one_hot
from dsml.rbf.classifier import RBFNetworkClassifier


class _Decomposition(DualLabelClassifier):
    def __init__(self, estimator: Any = None, random_state: Any = None) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def _new_learners(self, count: int) -> list[BaseLearner]:
        rng = check_random_state(self.random_state)
        estimator = RBFNetworkClassifier() if self.estimator is None else self.estimator
        return [BaseLearner(estimator, rng) for _ in range(count)]


class IndependentClassifier(_Decomposition):
    """One classifier per set. `estimator` defaults to the RBF network."""

    def _fit(self, X: np.ndarray, codes: np.ndarray) -> None:
        learners = self._new_learners(2)
        self.estimators_ = [learners[index].fit(X, codes[:, index]) for index in (0, 1)]

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack([learner.predict(X) for learner in self.estimators_])

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        return [self.estimators_[index].probabilities(X, self._sizes[index]) for index in (0, 1)]


class CoOccurrenceClassifier(_Decomposition):
    """One class per pair seen in training, so it never predicts an unseen pair."""

    def _fit(self, X: np.ndarray, codes: np.ndarray) -> None:
        self.estimator_ = self._new_learners(1)[0].fit(X, pair_codes(codes, self._sizes[1]))

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(self.estimator_.predict(X), self._sizes))

    def _grid(self, X: np.ndarray) -> np.ndarray:
        size_a, size_b = self._sizes
        return self.estimator_.probabilities(X, size_a * size_b).reshape(-1, size_a, size_b)

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        grid = self._grid(X)
        return [grid.sum(axis=2), grid.sum(axis=1)]

    def predict_pair_proba(self, X: Any) -> np.ndarray:
        """Return the probability of every pair, with shape (n, classes of A, classes of B)."""
        return self._grid(self._features(X))


class LabelStackingClassifier(_Decomposition):
    """Predicts the set `first` ("a" or "b"), and adds that to the features of the other."""

    def __init__(self, estimator: Any = None, random_state: Any = None, first: str = "a") -> None:
        super().__init__(estimator, random_state)
        self.first = first

    def check_params(self) -> None:
        check_choice("first", self.first, ("a", "b"))

    def _fit(self, X: np.ndarray, codes: np.ndarray) -> None:
        self.first_ = "ab".index(self.first)
        self.estimators_ = self._new_learners(2)
        self.estimators_[self.first_].fit(X, codes[:, self.first_])
        second = 1 - self.first_
        self.estimators_[second].fit(self._inputs(X)[second], codes[:, second])

    def _inputs(self, X: np.ndarray) -> list[np.ndarray]:
        stacked = with_one_hot(
            X, self.estimators_[self.first_].predict(X), self._sizes[self.first_]
        )
        return [X, stacked] if self.first_ == 0 else [stacked, X]

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        inputs = self._inputs(X)
        return np.column_stack([self.estimators_[i].predict(inputs[i]) for i in (0, 1)])

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        inputs = self._inputs(X)
        return [self.estimators_[i].probabilities(inputs[i], self._sizes[i]) for i in (0, 1)]
