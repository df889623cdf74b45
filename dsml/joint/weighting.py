"""Row weights: the user's own, and those that balance the classes."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from dsml.partial import UNKNOWN, count_classes

BALANCING_ROUNDS = 3


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return one weight per row, between 0 and 1."""
    if sample_weight is None or not n_rows:
        return np.ones(n_rows)
    if np.shape(sample_weight) != (n_rows,):
        raise ValueError(
            f"sample_weight must have one entry per row of X, so shape ({n_rows},); "
            f"got {np.shape(sample_weight)}."
        )
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative, nor zero for every row.")
    return weights / weights.max()


def balance_classes(codes: np.ndarray, sizes: tuple[int, int], weights: np.ndarray) -> np.ndarray:
    """Rescale `weights` so that, within each set, the classes weigh about the same in total.

    The sets are balanced in turn (iterative proportional fitting). Multiplying two independent
    corrections would count a rarity twice where a rare class of A comes with a rare class of B.
    """
    weights = weights.copy()
    for index in [1, 0] * BALANCING_ROUNDS:
        known = codes[:, index] != UNKNOWN
        totals = count_classes(codes[:, index], sizes[index], weights)
        if known.any():
            weights[known] *= totals[totals > 0].mean() / totals[codes[known, index]]
    return weights


def log_class_weights(codes: np.ndarray, n_classes: int, weights: np.ndarray) -> np.ndarray:
    """Return the log of the mean row weight in each class: how far weighting moves its prior."""
    totals = count_classes(codes, n_classes, weights)
    counts = count_classes(codes, n_classes, np.ones(len(codes)))
    return np.log(np.divide(totals, counts, out=np.ones(n_classes), where=counts > 0))
