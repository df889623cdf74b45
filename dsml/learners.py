"""Fitting and querying a base learner, which may be any scikit-learn classifier."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from dsml.labels import one_hot


def draw_seed(rng: np.random.RandomState) -> int:
    return int(rng.randint(np.iinfo(np.int32).max))


def seeded_clone(estimator: Any, rng: np.random.RandomState) -> Any:
    """Clone `estimator`, seeding each of its random steps that has no seed yet."""
    copy = clone(estimator)
    params = copy.get_params()
    unseeded = [key for key in params if key.split("__")[-1] == "random_state"]
    return copy.set_params(**{key: draw_seed(rng) for key in unseeded if params[key] is None})


class BaseLearner:
    """Wraps a classifier, so that it can be fitted on rows that lack some classes or have one."""

    def __init__(self, estimator: Any, rng: np.random.RandomState) -> None:
        self.model = seeded_clone(estimator, rng)

    def fit(
        self, X: np.ndarray, codes: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> "BaseLearner":
        """Fit on class codes. A classifier that takes no `sample_weight` is fitted without it."""
        # Some learners insist on the codes 0 to k-1, and many refuse k = 1.
        self.codes, targets = np.unique(codes, return_inverse=True)
        if len(self.codes) == 1:
            self.model = DummyClassifier()
        if sample_weight is not None and has_fit_parameter(self.model, "sample_weight"):
            self.model.fit(X, targets, sample_weight=sample_weight)
        else:
            self.model.fit(X, targets)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.codes[np.asarray(self.model.predict(X), dtype=np.intp).ravel()]

    def probabilities(self, X: np.ndarray, n_classes: int) -> np.ndarray:
        """Return a column per class. Without `predict_proba`, the predicted class gets 1."""
        if not hasattr(self.model, "predict_proba"):
            return one_hot(self.predict(X), n_classes)
        result = np.zeros((len(X), n_classes))
        result[:, self.codes] = self.model.predict_proba(X)
        return result


def with_one_hot(X: np.ndarray, codes: np.ndarray, n_classes: int, scale: float = 1) -> np.ndarray:
    """Append class codes to the features, as one-hot columns multiplied by `scale`."""
    return np.hstack([X, one_hot(codes, n_classes, X.dtype) * X.dtype.type(scale)])
