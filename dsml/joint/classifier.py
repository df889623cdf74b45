"""The joint classifier."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from dsml.base import DualLabelClassifier, check_choice, check_count, check_number
from dsml.geometry import row_blocks
from dsml.groups import identical_rows, merge_groupings
from dsml.joint.combiner import (
    evidence_terms,
    fit_weights,
    frequency_terms,
    pair_logits,
    relative_log_frequency,
)
from dsml.joint.estimators import EstimatorScorer
from dsml.joint.kernel import kernel_scorers
from dsml.joint.training_set import Scorer, TrainingSet
from dsml.joint.trees import TreeScorer, trees_are_affordable
from dsml.labels import codes_of, decode_labels, pair_codes

SCORER_NAMES = ("kernel", "trees")


class JointClassifier(DualLabelClassifier):
    """Gives every pair a calibrated probability. It needs no scaling and no tuning.

    Scorers rate A, B and the pair. Their ratings of rows that they were not trained on decide
    how much each counts, beside the pair's frequency.

    Parameters
    ----------
    estimators : scikit-learn classifiers, or the names "kernel" and "trees", to use as scorers.
        By default: the kernel, and trees if the table is small.
    forbidden_pairs : (a, b) pairs that get probability zero.
    max_rank : with more rows than this, the kernel takes its low-rank form.
    random_state : seeds the trees, the low-rank form and estimators that have no seed.
    unseen_penalty : the log-odds that a pair loses for not occurring in training. By default it is
        learnt; give 0 if you expect new pairs.

    Attributes
    ----------
    weights_ : what each scorer's A, B and pair scores count, three by three, then the frequency.
    unseen_penalty_ : the penalty in use.
    pair_counts_ : training rows per pair, A × B.
    """

    def __init__(
        self,
        estimators: Any = None,
        forbidden_pairs: Any = None,
        max_rank: int = 3000,
        random_state: Any = None,
        unseen_penalty: float | None = None,
    ) -> None:
        self.estimators = estimators
        self.forbidden_pairs = forbidden_pairs
        self.max_rank = max_rank
        self.random_state = random_state
        self.unseen_penalty = unseen_penalty

    def check_params(self) -> None:
        check_count("max_rank", self.max_rank)
        if self.unseen_penalty is not None:
            check_number("unseen_penalty", self.unseen_penalty, least=-100, most=100)
        if self.estimators is not None:
            if not isinstance(self.estimators, list | tuple) or not self.estimators:
                raise ValueError("estimators must be a list with at least one entry.")
            for entry in self.estimators:
                if not hasattr(entry, "fit"):
                    check_choice("An entry of estimators, if no classifier,", entry, SCORER_NAMES)
        for pair in self._forbidden():
            if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise ValueError(f"forbidden_pairs must hold (a, b) pairs; got {pair!r}.")

    def fit(self, X: Any, y: Any, groups: Any = None) -> "JointClassifier":
        """Rows that share a value in `groups`, and identical rows, are held out together."""
        X, codes = self._training_data(X, y)
        rng = check_random_state(self.random_state)
        merged = identical_rows(X)
        if groups is not None:
            merged = merge_groupings(merged, groups)
        training = TrainingSet.of(X, codes, self._sizes, merged, rng)
        pairs = pair_codes(codes, self._sizes[1])
        self.pair_counts_ = self._count(pairs)
        self.allowed_pairs_ = self._allowed()
        self.scorers_ = self._new_scorers(training)
        scores = [scorer.fit(training, rng) for scorer in self.scorers_]
        counts_without_group = np.repeat(
            [self.pair_counts_ - self._count(pairs[rows]) for rows in training.held_out],
            [len(rows) for rows in training.held_out],
            axis=0,
        )
        terms = self._terms(scores, counts_without_group)
        weights = fit_weights(terms, pairs[training.held_out_rows])
        self.weights_, given = weights[:-1], self.unseen_penalty
        self.unseen_penalty_ = float(weights[-1] if given is None else given)
        return self

    def predict_pair_proba(self, X: Any) -> np.ndarray:
        """Return the probability of every pair, with shape (n, classes of A, classes of B)."""
        return np.concatenate(list(self._grids(self._features(X))))

    def predict_top_k(self, X: Any, k: int = 3) -> tuple[np.ndarray, np.ndarray]:
        """Return the `k` likeliest allowed pairs, (n, k, 2), and their probabilities, (n, k)."""
        check_count("k", k)
        grid = self.predict_pair_proba(X)
        allowed = np.flatnonzero(self.allowed_pairs_)
        flat = grid.reshape(len(grid), -1)
        best = allowed[np.argsort(-flat[:, allowed], axis=1, kind="stable")[:, :k]]
        codes = np.stack(np.unravel_index(best, self._sizes), axis=-1)
        return decode_labels(self.classes_, codes), np.take_along_axis(flat, best, axis=1)

    def predict_proba_given(self, X: Any, *, a: Any = None, b: Any = None) -> np.ndarray:
        """Return the probabilities of one set, given the other's label for all rows or each."""
        if (a is None) == (b is None):
            raise ValueError("Give the known labels as either a or b.")
        X = self._features(X)
        known, labels = (0, a) if b is None else (1, b)
        labels = np.broadcast_to(np.asarray(labels, dtype=object), len(X))
        logits = np.moveaxis(np.concatenate(list(self._logits(X))), known + 1, 1)
        logits = logits[np.arange(len(X)), codes_of(self.classes_[known], labels)]
        if np.isneginf(logits).all(axis=1).any():
            raise ValueError("Every pair with one of the given labels is forbidden.")
        return softmax(logits, axis=1)

    def predict_given(self, X: Any, *, a: Any = None, b: Any = None) -> np.ndarray:
        """Return the labels of B given those of A, or the reverse."""
        best = self.predict_proba_given(X, a=a, b=b).argmax(axis=1)
        return self.classes_[1 if b is None else 0][best]

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        best = [logits.reshape(len(logits), -1).argmax(axis=1) for logits in self._logits(X)]
        return np.column_stack(np.unravel_index(np.concatenate(best), self._sizes))

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        sums = [(grid.sum(axis=2), grid.sum(axis=1)) for grid in self._grids(X)]
        return [np.vstack(blocks) for blocks in zip(*sums, strict=True)]

    def _grids(self, X: np.ndarray) -> Iterator[np.ndarray]:
        return (softmax(logits, axis=(1, 2)) for logits in self._logits(X))

    def _logits(self, X: np.ndarray) -> Iterator[np.ndarray]:
        weights = np.append(self.weights_, self.unseen_penalty_)
        for block in row_blocks(len(X), self.pair_counts_.size * len(weights)):
            scores = [scorer.scores(X[block]) for scorer in self.scorers_]
            logits = pair_logits(self._terms(scores, self.pair_counts_), weights)
            yield np.where(self.allowed_pairs_, logits.reshape(-1, *self._sizes), -np.inf)

    def _terms(self, scores: list[list[np.ndarray]], counts: np.ndarray) -> list[np.ndarray]:
        seen = np.flatnonzero(self.pair_counts_)
        terms = []
        for scorer, own_scores in zip(self.scorers_, scores, strict=True):
            terms += evidence_terms(scorer, own_scores, seen, counts == 0)
        return [*terms, *frequency_terms(counts)]

    def _count(self, pairs: np.ndarray) -> np.ndarray:
        return np.bincount(pairs, minlength=self._sizes[0] * self._sizes[1]).reshape(self._sizes)

    def _forbidden(self) -> Any:
        return () if self.forbidden_pairs is None else self.forbidden_pairs

    def _allowed(self) -> np.ndarray:
        """A label that training lacks, as a rare one may in a fold, cannot be predicted anyway."""
        allowed = np.ones(self._sizes, dtype=bool)
        known_a, known_b = (classes.tolist() for classes in self.classes_)
        for a, b in self._forbidden():
            if a in known_a and b in known_b:
                allowed[known_a.index(a), known_b.index(b)] = False
            else:
                warnings.warn(f"The forbidden pair {(a, b)} has a label not in y.", stacklevel=3)
        if not allowed.any():
            raise ValueError("forbidden_pairs leaves no pair to predict.")
        return allowed

    def _new_scorers(self, training: TrainingSet) -> list[Scorer]:
        entries = self.estimators or (
            SCORER_NAMES if trees_are_affordable(training) else ["kernel"]
        )
        scorers: list[Scorer] = []
        for entry in entries:
            if not isinstance(entry, str):
                scorers.append(EstimatorScorer(entry))
            elif entry == "kernel":
                scorers += kernel_scorers(training.is_wide, self.max_rank)
            else:
                scorers += [TreeScorer("best"), TreeScorer("random")]
        return scorers

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"unseen_penalty": None} | state)
        if "weights_" in state and "unseen_penalty_" not in state:
            # In version 1 of the model format, the frequency's weight covered unseen pairs too.
            lowest = relative_log_frequency(self.pair_counts_).min()
            self.unseen_penalty_ = float(-self.weights_[-1] * lowest)
