"""From probabilities of pairs to the columns of a prediction."""

from typing import Any

import numpy as np

from dsml.labels import codes_of, top_pairs
from pipeline.models.fitted import FittedMethod, best_pairs

# A set's index, and the code of its class that is known for all rows.
Given = tuple[int, int]


def prediction_columns(
    fitted: FittedMethod, X: np.ndarray, top_k: int, given: Given | None
) -> dict[str, Any]:
    """Return the labels and their probabilities, then those of the next `top_k` - 1 pairs."""
    allowed, parts = _allowed_pairs(fitted, given), []
    for _, grid, codes in fitted.predict(X):
        if given:
            grid = _given(grid, *given)
            codes = best_pairs(grid)
        rows, (a, b) = np.arange(len(grid)), codes.T
        part = dict(zip("ab", fitted.decode(codes).T, strict=True))
        part["probability_a"] = grid[rows, a].sum(axis=1)
        part["probability_b"] = grid[rows, :, b].sum(axis=1)
        part["probability"] = grid[rows, a, b]
        if top_k > 1:
            # The predicted pair ranks first, although for some methods it is not the likeliest.
            grid[rows, a, b] = np.inf
            pairs, probabilities = top_pairs(grid, top_k, allowed)
            for rank in range(1, pairs.shape[1]):
                part[f"a_{rank + 1}"], part[f"b_{rank + 1}"] = fitted.decode(pairs[:, rank]).T
                part[f"probability_{rank + 1}"] = probabilities[:, rank]
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _allowed_pairs(fitted: FittedMethod, given: Given | None) -> np.ndarray:
    """An A × B mask of the pairs that are not forbidden and that agree with `given`."""
    allowed = np.ones(tuple(map(len, fitted.class_names)), dtype=bool)
    if hasattr(fitted.estimator, "allowed_pairs_"):
        a, b = map(codes_of, fitted.class_names, fitted.estimator.classes_)
        allowed[a[:, None], b] = fitted.estimator.allowed_pairs_
    if given:
        allowed &= np.indices(allowed.shape)[given[0]] == given[1]
    return allowed


def _given(grid: np.ndarray, index: int, code: int) -> np.ndarray:
    """Condition on one set's label. If it has probability 0, the other set's stay as they are."""
    known_first = np.moveaxis(grid, index + 1, 1)
    other = known_first[:, code]
    other = np.where(other.any(axis=1, keepdims=True), other, known_first.sum(axis=1))
    conditioned = np.zeros_like(known_first)
    conditioned[:, code] = other / other.sum(axis=1, keepdims=True)
    return np.moveaxis(conditioned, 1, index + 1)
