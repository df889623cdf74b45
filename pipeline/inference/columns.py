"""From probabilities of pairs to the columns of a prediction."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dsml.labels import top_pairs
from pipeline.models.fitted import best_pairs

# A set's index, and the code of its class that is known for all rows.
Given = tuple[int, int]


def prediction_columns(
    class_names: list[list[str]],
    allowed: np.ndarray,
    blocks: Iterable[tuple[np.ndarray, np.ndarray]],
    top_k: int,
    given: Given | None,
) -> dict[str, Any]:
    """Return the labels and their probabilities, then those of the next `top_k` - 1 pairs."""
    names_a, names_b = (np.array(classes, dtype=object) for classes in class_names)
    if given:
        allowed = allowed & (np.indices(allowed.shape)[given[0]] == given[1])
    parts = []
    for grid, codes in blocks:
        if given:
            grid = _given(grid, *given)
            codes = best_pairs(grid)
        rows, (a, b) = np.arange(len(grid)), codes.T
        part = {"a": names_a[a], "b": names_b[b]}
        part["probability_a"] = grid[rows, a].sum(axis=1)
        part["probability_b"] = grid[rows, :, b].sum(axis=1)
        part["probability"] = grid[rows, a, b]
        if top_k > 1:
            # The predicted pair ranks first, although for some methods it is not the likeliest.
            grid[rows, a, b] = np.inf
            pairs, probabilities = top_pairs(grid, top_k, allowed)
            for rank in range(1, pairs.shape[1]):
                part[f"a_{rank + 1}"] = names_a[pairs[:, rank, 0]]
                part[f"b_{rank + 1}"] = names_b[pairs[:, rank, 1]]
                part[f"probability_{rank + 1}"] = probabilities[:, rank]
        parts.append(part)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _given(grid: np.ndarray, index: int, code: int) -> np.ndarray:
    """Condition on one set's label. If it has probability 0, the other set's stay as they are."""
    known_first = np.moveaxis(grid, index + 1, 1)
    other = known_first[:, code]
    other = np.where(other.any(axis=1, keepdims=True), other, known_first.sum(axis=1))
    conditioned = np.zeros_like(known_first)
    conditioned[:, code] = other / other.sum(axis=1, keepdims=True)
    return np.moveaxis(conditioned, 1, index + 1)
