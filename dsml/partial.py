"""Labels of which some are unknown."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dsml.labels import encode_labels, known_labels, label_columns

# The code of a label that is not known.
UNKNOWN = -1


def encode_partial_labels(y: Any, named: Sequence[Any] = ()) -> tuple[list[np.ndarray], np.ndarray]:
    """Like `encode_labels`, but a missing label gets the code `UNKNOWN`.

    The classes include those of the `named` pairs.
    """
    if named:
        rows = zip(*(column.tolist() for column in label_columns(y)), strict=True) if len(y) else ()
        classes, codes = encode_partial_labels([*rows, *named])
        return classes, codes[: -len(named)]
    known = known_labels(y)
    if known.all():
        return encode_labels(y)
    classes, codes = [], np.full(known.shape, UNKNOWN, dtype=np.intp)
    for index, column in enumerate(label_columns(y)):
        labels = column[known[:, index]]
        if not len(labels):
            raise ValueError(f"No row of y has a label for set {'AB'[index]}.")
        column_classes, column_codes = encode_labels(np.column_stack([labels, labels]))
        classes.append(column_classes[0])
        codes[known[:, index], index] = column_codes[:, 0]
    return classes, codes


def count_pairs(
    codes: np.ndarray, sizes: tuple[int, int], weights: np.ndarray | None = None
) -> np.ndarray:
    """Count each pair among the rows that have both labels, as an A × B array."""
    complete = (codes != UNKNOWN).all(axis=1)
    pairs = np.ravel_multi_index(tuple(codes[complete].T), sizes)
    weights = None if weights is None else weights[complete]
    return np.bincount(pairs, weights, minlength=sizes[0] * sizes[1]).reshape(sizes)


def count_classes(codes: np.ndarray, n_classes: int, weights: np.ndarray) -> np.ndarray:
    """Sum the weights of each class of one set, over the rows where its label is known."""
    known = codes != UNKNOWN
    return np.bincount(codes[known], weights[known], minlength=n_classes)


def pair_prior(codes: np.ndarray, sizes: tuple[int, int], weights: np.ndarray) -> np.ndarray:
    """Estimate the share of each pair. A row with one label is spread over the pairs that fit."""
    # The small constant keeps pairs that never occur possible.
    counts = count_pairs(codes, sizes, weights) + 0.1 / (sizes[0] * sizes[1])
    only_a, only_b = (
        count_classes(codes[:, index], sizes[index], weights * (codes[:, 1 - index] == UNKNOWN))
        for index in (0, 1)
    )
    total = counts
    for _ in range(20):  # expectation-maximisation
        per_a, per_b = only_a / total.sum(axis=1), only_b / total.sum(axis=0)
        total = counts + total * (per_a[:, None] + per_b)
    return total / total.sum()
