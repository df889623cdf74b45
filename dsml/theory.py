"""The paper's two margins and its generalisation bound.

`scores` is a list of two arrays, rows × classes, as `predict_proba` and `decision_function`
give. `y` holds column numbers, or labels when `classes` (an estimator's `classes_`) is passed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dsml.base import check_count, check_number
from dsml.labels import codes_of, label_columns, one_hot


def _true_and_best_other(
    scores: Sequence[Any], y: Any, classes: Sequence[Any] | None
) -> tuple[np.ndarray, np.ndarray]:
    true, other = [], []
    for index, column in enumerate(label_columns(y)):
        values = np.asarray(scores[index], dtype=float)
        known = np.arange(values.shape[1]) if classes is None else classes[index]
        is_true = one_hot(codes_of(known, column), values.shape[1], bool)
        true.append(values[is_true])
        other.append(np.where(is_true, -np.inf, values).max(axis=1))
    return np.column_stack(true), np.column_stack(other)


def set_margins(scores: Sequence[Any], y: Any, classes: Sequence[Any] | None = None) -> np.ndarray:
    """Within each set, the true label's score less the best other score. Shape (n, 2)."""
    true, other = _true_and_best_other(scores, y, classes)
    return true - other


def all_label_margin(
    scores: Sequence[Any], y: Any, classes: Sequence[Any] | None = None
) -> np.ndarray:
    """The lower true score less the best irrelevant score; never above either set's margin."""
    true, other = _true_and_best_other(scores, y, classes)
    return true.min(axis=1) - other.max(axis=1)


def margin_loss(margins: Any, rho: float) -> float:
    """The empirical ramp loss: 1 for a margin of 0 or less, falling to 0 at `rho`."""
    check_number("rho", rho, above=0)
    return float(np.clip(1 - np.asarray(margins) / rho, 0, 1).mean())


def generalization_bound(
    empirical_loss: float,
    *,
    n_samples: int,
    n_classes: tuple[int, int],
    radius: float,
    weight_norm: float,
    rho: float,
    delta: float = 0.05,
) -> float:
    """A bound on the risk that holds with probability 1 - `delta`.

    It is for kernel models with κ(x, x) ≤ `radius`² and total squared weight norm at most
    `weight_norm`², whose `margin_loss` at `rho` on the training rows is `empirical_loss`.
    """
    check_count("n_samples", n_samples)
    check_number("radius", radius, least=0)
    check_number("weight_norm", weight_norm, least=0)
    check_number("rho", rho, above=0)
    check_number("delta", delta, above=0, most=1)
    complexity = 2 * radius * weight_norm / rho * np.sqrt(max(n_classes) / n_samples)
    return float(empirical_loss + complexity + 3 * np.sqrt(np.log(2 / delta) / n_samples))
