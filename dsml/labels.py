"""Conversion between label columns of any type and integer codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def label_columns(y: Any) -> list[np.ndarray]:
    """Split `y` of shape (n, 2) into two columns that each keep their own type."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    # Without dtype=object, numpy would turn the 1 in [(1, "x")] into "1".
    table = y if hasattr(y, "iloc") or isinstance(y, np.ndarray) else np.asarray(y, dtype=object)
    if table.ndim != 2 or table.shape[1] != 2:
        raise ValueError(f"y must have shape (n, 2), a column per label set; got {table.shape}.")
    cells = getattr(table, "iloc", table)
    return [np.asarray(cells[:, index]) for index in (0, 1)]


def is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA has no truth value
        return True


def known_labels(y: Any) -> np.ndarray:
    """Return a mask of shape (n, 2) that is False where `y` holds None or NaN."""
    missing = [[is_missing(label) for label in column.tolist()] for column in label_columns(y)]
    return ~np.array(missing, dtype=bool).T


def _encode_column(column: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    labels = column.tolist()
    distinct = set(labels)
    if any(is_missing(label) for label in distinct):
        row = next(row for row, label in enumerate(labels) if is_missing(label))
        raise ValueError(f"Row {row} of y has no label for set {name}. Drop the row or label it.")
    if column.dtype != object:
        classes, codes = np.unique(column, return_inverse=True)
        return classes, codes
    kinds = {type(label) for label in distinct}
    ordered = sorted(distinct, key=repr if len(kinds) > 1 else None)
    position = {label: code for code, label in enumerate(ordered)}
    if kinds in ({int}, {float}, {bool}):
        classes = np.array(ordered)
    else:
        classes = np.fromiter(ordered, dtype=object)
    return classes, np.array([position[label] for label in labels], dtype=np.intp)


def encode_labels(y: Any) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the sorted classes of both sets, and `y` as (n, 2) positions in them."""
    a, b = label_columns(y)
    (classes_a, codes_a), (classes_b, codes_b) = _encode_column(a, "A"), _encode_column(b, "B")
    return [classes_a, classes_b], np.column_stack([codes_a, codes_b])


def decode_labels(classes: Sequence[np.ndarray], codes: np.ndarray) -> np.ndarray:
    """Turn codes of shape (..., 2) back into labels."""
    same_kind = classes[0].dtype.kind == classes[1].dtype.kind
    labels = np.empty(codes.shape, dtype=np.result_type(*classes) if same_kind else object)
    for index, known in enumerate(classes):
        labels[..., index] = known[codes[..., index]]
    return labels


def codes_of(classes: np.ndarray | Sequence[Any], labels: Any) -> np.ndarray:
    """Look labels up in `classes`; an unknown one is an error."""
    known = classes.tolist() if isinstance(classes, np.ndarray) else list(classes)
    position = {label: code for code, label in enumerate(known)}
    try:
        return np.array([position[label] for label in labels], dtype=np.intp)
    except KeyError as error:
        raise ValueError(f"Unknown label {error}; the classes are {known}.") from None


def pair_codes(codes: np.ndarray, n_classes_b: int) -> np.ndarray:
    """Number each pair by its place in the flattened A × B grid."""
    return codes[:, 0] * n_classes_b + codes[:, 1]


def one_hot(codes: np.ndarray, n_classes: int, dtype: Any = np.float64) -> np.ndarray:
    return (codes[:, None] == np.arange(n_classes)).astype(dtype)


def top_pairs(grid: np.ndarray, k: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes (rows × k × 2) and the values of each row's `k` best pairs, best first.

    `grid` is rows × A × B. Only the pairs in the A × B mask `allowed` are returned.
    """
    flat, candidates = grid.reshape(len(grid), -1), np.flatnonzero(allowed)
    best = candidates[np.argsort(-flat[:, candidates], axis=1, kind="stable")[:, :k]]
    codes = np.stack(np.unravel_index(best, grid.shape[1:]), axis=-1)
    return codes, np.take_along_axis(flat, best, axis=1)
