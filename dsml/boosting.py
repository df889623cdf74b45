"""DSML: boosting on two label sets, with model reuse and distribution adjusting."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dsml.base import (
    DualLabelClassifier,
    best_codes,
    check_choice,
    check_count,
    check_number,
    normalize_rows,
)
from dsml.geometry import evenly_spaced_rows, mean_distance, squared_distances
from dsml.labels import decode_labels
from dsml.learners import BaseLearner, with_one_hot
from dsml.rbf.classifier import RBFNetworkClassifier
from dsml.rbf.space import RowSpace


def vote_weight(error: float, n_classes: int, n_rows: int) -> float:
    """The paper's α. An error of zero counts as half a wrong row, which keeps α finite."""
    if n_classes == 1:
        return 1.0
    error = max(error, 0.5 / n_rows)
    return float(np.log((1 - error) / error) + np.log(n_classes - 1)) / n_classes


def adjust_distribution(
    weights: np.ndarray, wrong: np.ndarray, alphas: np.ndarray, adjustment: float
) -> np.ndarray:
    """Update both sets' row weights. `weights` and `wrong` have shape (n, 2)."""
    adjusted = weights * np.exp(alphas * wrong) * float(adjustment) ** wrong[:, ::-1]
    return adjusted / adjusted.sum(axis=0)


@dataclass
class Round:
    """The learners of one round. `raw` is None without model reuse."""

    raw: BaseLearner | None
    a: BaseLearner
    b: BaseLearner

    def predict(self, X: np.ndarray, sizes: tuple[int, int], scale: float) -> np.ndarray:
        if self.raw is None:
            return np.column_stack([self.a.predict(X), self.b.predict(X)])
        a = self.a.predict(with_one_hot(X, self.raw.predict(X), sizes[1], scale))
        return np.column_stack([a, self.b.predict(with_one_hot(X, a, sizes[0], scale))])


class _Trainer:
    """Fits base learners on resamples of one training set."""

    def __init__(
        self, estimator: Any, X: np.ndarray, scale: float, rng: np.random.RandomState
    ) -> None:
        self.estimator = RBFNetworkClassifier() if estimator is None else estimator
        self.X, self.scale, self.rng = X, scale, rng
        # A subclass may override fit, so only the class itself takes the short cut.
        is_rbf = type(self.estimator) is RBFNetworkClassifier
        self.space = RowSpace(X, reused=True) if is_rbf else None

    def fit(
        self, codes: np.ndarray, sample: np.ndarray, hint: tuple[np.ndarray, int] | None = None
    ) -> tuple[BaseLearner, np.ndarray]:
        """Return a learner fitted on the rows `sample`, and its predictions for all rows."""
        learner = BaseLearner(self.estimator, self.rng)
        if self.space is None:
            X = self.X if hint is None else with_one_hot(self.X, *hint, self.scale)
            return learner.fit(X[sample], codes[sample]), learner.predict(X)
        space = self.space if hint is None else self.space.with_one_hot(*hint, self.scale)
        counts = np.bincount(sample, minlength=len(codes))
        learner.codes = np.arange(codes.max() + 1)
        return learner, learner.model._fit_counted(space, codes, counts)


class DSMLClassifier(DualLabelClassifier):
    """Dual Set Multi-Label Learning (Liu, Zhao, Huang, Jiang and Zhou, AAAI 2018).

    Parameters
    ----------
    estimator : any scikit-learn classifier; `RBFNetworkClassifier()` by default.
    n_rounds : the most boosting rounds.
    adjustment : the paper's B, by which a row's weight grows when the other set is wrong.
    model_reuse : whether each set's learner sees the other set's prediction.
    random_state : seeds the resampling, and base learners that have no seed.
    one_hot_scale : the height of that prediction's one-hot column. "auto" is the mean distance
        between training rows.

    Attributes
    ----------
    estimators_ : the kept rounds.
    estimator_errors_, estimator_weights_ : ε and α of each kept round, shape (rounds, 2).
    """

    def __init__(
        self,
        estimator: Any = None,
        n_rounds: int = 10,
        adjustment: float = 1.05,
        model_reuse: bool = True,
        random_state: Any = None,
        one_hot_scale: float | str = 1.0,
    ) -> None:
        self.estimator = estimator
        self.n_rounds = n_rounds
        self.adjustment = adjustment
        self.model_reuse = model_reuse
        self.random_state = random_state
        self.one_hot_scale = one_hot_scale

    def check_params(self) -> None:
        check_count("n_rounds", self.n_rounds)
        check_number("adjustment", self.adjustment, least=1)
        check_choice("model_reuse", self.model_reuse, (True, False))
        if self.one_hot_scale != "auto":
            check_number("one_hot_scale, unless 'auto',", self.one_hot_scale, above=0)

    def _fit(self, X: np.ndarray, codes: np.ndarray) -> None:
        rng = check_random_state(self.random_state)
        self.one_hot_scale_ = self._resolve_scale(X)
        trainer = _Trainer(self.estimator, X, self.one_hot_scale_, rng)
        n_rows, sizes = len(X), np.array(self._sizes)
        weights = np.full((n_rows, 2), 1 / n_rows)
        kept: list[tuple[Round, np.ndarray, np.ndarray]] = []
        for _ in range(self.n_rounds):
            samples = [rng.choice(n_rows, n_rows, p=column) for column in weights.T]
            learners, predicted = self._fit_round(trainer, codes, samples)
            wrong = predicted != codes
            errors = np.array([wrong[sample, index].mean() for index, sample in enumerate(samples)])
            if (errors > (sizes - 1) / sizes).any():
                # A stop in round 1 would leave no model, so that round then votes alone.
                kept = kept or [(learners, errors, np.ones(2))]
                break
            alphas = np.array([vote_weight(errors[i], sizes[i], n_rows) for i in (0, 1)])
            kept.append((learners, errors, alphas))
            weights = adjust_distribution(weights, wrong, alphas, self.adjustment)
        self.estimators_ = [learners for learners, _, _ in kept]
        self.estimator_errors_ = np.array([errors for _, errors, _ in kept])
        self.estimator_weights_ = np.array([alphas for _, _, alphas in kept])

    def _fit_round(
        self, trainer: _Trainer, codes: np.ndarray, samples: list[np.ndarray]
    ) -> tuple[Round, np.ndarray]:
        a, b = codes.T
        raw, raw_b = trainer.fit(b, samples[1])
        if not self.model_reuse:
            learner_a, predicted_a = trainer.fit(a, samples[0])
            return Round(None, learner_a, raw), np.column_stack([predicted_a, raw_b])
        learner_a, predicted_a = trainer.fit(a, samples[0], (raw_b, self._sizes[1]))
        learner_b, predicted_b = trainer.fit(b, samples[1], (predicted_a, self._sizes[0]))
        return Round(raw, learner_a, learner_b), np.column_stack([predicted_a, predicted_b])

    def _resolve_scale(self, X: np.ndarray) -> float:
        if self.one_hot_scale != "auto":
            return float(self.one_hot_scale)
        rows = evenly_spaced_rows(X, 1000).astype(np.float64)
        rows -= rows.mean(axis=0)
        return mean_distance(squared_distances(rows, rows)) or 1.0

    def _staged_probabilities(self, X: np.ndarray) -> Iterator[list[np.ndarray]]:
        votes = [np.zeros((len(X), size)) for size in self._sizes]
        for learners, alphas in zip(self.estimators_, self.estimator_weights_, strict=True):
            predicted = learners.predict(X, self._sizes, self.one_hot_scale_)
            for index in (0, 1):
                votes[index][np.arange(len(X)), predicted[:, index]] += alphas[index]
            yield [normalize_rows(set_votes) for set_votes in votes]

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        return deque(self._staged_probabilities(X), maxlen=1)[0]

    def staged_predict_proba(self, X: Any) -> Iterator[list[np.ndarray]]:
        """Yield the vote shares after each kept round."""
        return self._staged_probabilities(self._features(X))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Yield the prediction after each kept round."""
        stages = self.staged_predict_proba(X)
        return (decode_labels(self.classes_, best_codes(stage)) for stage in stages)
