"""A fitted method: its scaling and its estimator, asked for labels and probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dsml.geometry import row_blocks
from dsml.labels import codes_of, one_hot
from pipeline.models.scaling import Scaler


@dataclass
class FittedMethod:
    scaler: Scaler
    estimator: Any
    class_names: list[list[str]]

    def decode(self, codes: np.ndarray) -> np.ndarray:
        names = (np.array(classes, dtype=object) for classes in self.class_names)
        return np.stack([known[codes[..., i]] for i, known in enumerate(names)], axis=-1)

    def predict(self, X: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield each block of rows, its probabilities (rows × A × B) and its predicted codes."""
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
            yield block, grid, best_pairs(grid) if codes is None else codes

    def predict_with_confidence(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's predicted pair of labels, and the probability of that pair."""
        pairs, confidence = np.empty((len(X), 2), object), np.empty(len(X))
        for block, grid, codes in self.predict(X):
            pairs[block] = self.decode(codes)
            confidence[block] = grid[np.arange(len(grid)), *codes.T]
        return pairs, confidence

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


def best_pairs(grid: np.ndarray) -> np.ndarray:
    return np.column_stack(np.unravel_index(grid.reshape(len(grid), -1).argmax(1), grid.shape[1:]))
