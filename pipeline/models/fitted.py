"""A fitted method: its scaling and its estimator, asked for labels and probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dsml.geometry import row_blocks
from dsml.labels import codes_of, one_hot
from pipeline.models.scaling import Scaler

UNKNOWN = -1


@dataclass
class Prediction:
    labels: np.ndarray  # rows × 2
    codes: np.ndarray  # the labels' positions in `class_names`
    probabilities: list[np.ndarray]  # for each set, rows × its `class_names`
    confidence: np.ndarray  # the probability of the predicted pair
    true_probability: np.ndarray  # the probability of the caller's `true_codes`
    runners_up: np.ndarray  # rows × ranks × 2: the codes of the next likeliest pairs
    runner_up_probabilities: np.ndarray


@dataclass
class FittedMethod:
    scaler: Scaler
    estimator: Any
    class_names: list[list[str]]

    def predict(
        self,
        X: np.ndarray,
        true_codes: np.ndarray | None = None,
        given: tuple[int, int] | None = None,
        n_runners_up: int = 0,
    ) -> Prediction:
        """Predict both labels.

        `true_codes` holds two class codes per row, of which one may be UNKNOWN. `given` is a set's
        index and the code of its class, if that label is known for all rows.
        """
        truth = np.full((len(X), 2), UNKNOWN) if true_codes is None else true_codes
        parts = []
        for block, grid, codes in self._pair_probabilities(X, given):
            rows, flat = np.arange(len(grid)), grid.reshape(len(grid), -1)
            if codes is None:
                codes = np.column_stack(np.unravel_index(flat.argmax(axis=1), grid.shape[1:]))
            by_set, (a, b) = (grid.sum(axis=2), grid.sum(axis=1)), truth[block].T
            only_known = np.where(a == UNKNOWN, by_set[1][rows, b], by_set[0][rows, a])
            of_truth = np.where((a == UNKNOWN) | (b == UNKNOWN), only_known, grid[rows, a, b])
            confidence = grid[rows, *codes.T]
            parts.append((codes, *by_set, confidence, of_truth, *_next(grid, codes, n_runners_up)))
        codes, by_a, by_b, *rest = map(np.concatenate, zip(*parts, strict=True))
        return Prediction(self.decode(codes), codes, [by_a, by_b], *rest)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        names = (np.array(classes, dtype=object) for classes in self.class_names)
        return np.stack([known[codes[..., i]] for i, known in enumerate(names)], axis=-1)

    def _pair_probabilities(
        self, X: np.ndarray, given: tuple[int, int] | None
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray | None]]:
        """Yield each block of rows, its probabilities (rows × A × B) and its predicted codes.

        The codes are None where the prediction is the likeliest pair.
        """
        estimator, sizes = self.estimator, tuple(map(len, self.class_names))
        # The joint model predicts its likeliest pair, so its `predict` need not run as well.
        by_maximum = hasattr(estimator, "predict_top_k")
        for block in row_blocks(len(X), max(sizes[0] * sizes[1], X.shape[1])):
            rows = self.scaler.transform(X[block])
            codes = (
                None if by_maximum else self._encode(np.asarray(estimator.predict(rows), object))
            )
            if hasattr(estimator, "predict_pair_proba"):
                # A rare class may be missing from the training rows. It keeps probability zero.
                grid = np.zeros((len(rows), *sizes))
                a, b = map(codes_of, self.class_names, estimator.classes_)
                grid[:, a[:, None], b] = estimator.predict_pair_proba(rows)
            else:
                by_a, by_b = self._set_probabilities(rows, codes)
                grid = by_a[:, :, None] * by_b[:, None, :]
            yield (block, grid, codes) if given is None else (block, _given(grid, *given), None)

    def _encode(self, labels: np.ndarray) -> np.ndarray:
        return np.column_stack(list(map(codes_of, self.class_names, labels.T)))

    def _set_probabilities(self, X: np.ndarray, codes: Any) -> list[np.ndarray]:
        probabilities = [one_hot(codes[:, i], len(self.class_names[i])) for i in (0, 1)]
        if hasattr(self.estimator, "predict_proba"):
            for i, values in enumerate(self.estimator.predict_proba(X)):
                probabilities[i][:, codes_of(self.class_names[i], self.estimator.classes_[i])] = (
                    values
                )
        return probabilities


def _given(grid: np.ndarray, index: int, code: int) -> np.ndarray:
    """Condition on one set's label. If it has probability 0, the other set's stay as they are."""
    known_first = np.moveaxis(grid, index + 1, 1)
    other = known_first[:, code]
    other = np.where(other.any(axis=1, keepdims=True), other, known_first.sum(axis=1))
    conditioned = np.zeros_like(known_first)
    conditioned[:, code] = other / other.sum(axis=1, keepdims=True)
    return np.moveaxis(conditioned, 1, index + 1)


def _next(grid: np.ndarray, codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` likeliest pairs other than `codes`, and their probabilities."""
    if not count:
        return np.empty((len(grid), 0, 2), np.intp), np.empty((len(grid), 0))
    others = grid.copy()
    others[np.arange(len(grid)), *codes.T] = -1
    flat = others.reshape(len(grid), -1)
    best = np.argsort(-flat, axis=1, kind="stable")[:, : min(count, flat.shape[1] - 1)]
    pairs = np.stack(np.unravel_index(best, grid.shape[1:]), axis=-1)
    return pairs, np.take_along_axis(flat, best, axis=1)
