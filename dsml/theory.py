"""The paper's two margins and its generalisation bound."""

from collections.abc import Sequence
from typing import Any

import numpy as np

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
    """Return, within each set, the true label's score minus the best other score.

    Parameters
    ----------
    scores : list of two array-likes of shape (n_samples, n_classes)
        The scores of set A and of set B, as from `predict_proba` or `decision_function`.
    y : array-like of shape (n_samples, 2)
        The true labels if `classes` is given, and otherwise column numbers of `scores`.
    classes : list of two array-likes, default=None
        The label of each column of `scores`, such as an estimator's `classes_`.

    Returns
    -------
    ndarray of shape (n_samples, 2)
        The margins of set A and of set B. A positive margin means a right prediction.

    Examples
    --------
    >>> from dsml import set_margins
    >>> set_margins([[[5, 1]], [[2, 3]]], [[0, 1]])
    array([[4., 1.]])
    """
    true, other = _true_and_best_other(scores, y, classes)
    return true - other


def all_label_margin(
    scores: Sequence[Any], y: Any, classes: Sequence[Any] | None = None
) -> np.ndarray:
    """Return the lower of the two true labels' scores minus the best score of any other label.

    This is the margin of a multi-label learner that ignores the two sets. It never exceeds
    either of the `set_margins`.

    Parameters
    ----------
    scores : list of two array-likes of shape (n_samples, n_classes)
        The scores of set A and of set B, as from `predict_proba` or `decision_function`.
    y : array-like of shape (n_samples, 2)
        The true labels if `classes` is given, and otherwise column numbers of `scores`.
    classes : list of two array-likes, default=None
        The label of each column of `scores`, such as an estimator's `classes_`.

    Returns
    -------
    ndarray of shape (n_samples,)
        The margin of each row.

    Examples
    --------
    >>> from dsml import all_label_margin
    >>> all_label_margin([[[5, 4]], [[2, 3]]], [[0, 1]])
    array([-1.])
    """
    true, other = _true_and_best_other(scores, y, classes)
    return true.min(axis=1) - other.max(axis=1)


def margin_loss(margins: Any, rho: float) -> float:
    """Return the mean ramp loss, which is 1 for a margin of 0 or less and falls to 0 at `rho`.

    Parameters
    ----------
    margins : array-like
        Margins, as from `set_margins` or `all_label_margin`.
    rho : float
        The positive margin from which the loss is 0.

    Returns
    -------
    float
        The mean loss over all entries of `margins`.

    Examples
    --------
    >>> from dsml import margin_loss
    >>> margin_loss([-1, 0.5, 2], rho=1)
    0.5
    """
    from dsml.base import check_number  # the margins, which the report plots, need no scikit-learn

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
    """Return the bound of the paper's Theorem 2 on the Hamming risk of a kernel model.

    The risk is the expected Hamming loss over the two sets. It is not the share of rows with at
    least one wrong label, which can be larger.

    Parameters
    ----------
    empirical_loss : float
        The model's `margin_loss` at `rho` on its training rows.
    n_samples : int
        The number of training rows.
    n_classes : tuple of two ints
        The number of classes in set A and in set B.
    radius : float
        A number r such that the kernel has κ(x, x) ≤ r² for every x.
    weight_norm : float
        A number Λ such that the squared norms of the model's weights sum to at most Λ².
    rho : float
        The margin at which `empirical_loss` was measured.
    delta : float, default=0.05
        The bound holds with probability at least 1 - `delta`.

    Returns
    -------
    float
        The upper bound on the risk.

    Examples
    --------
    >>> from dsml import generalization_bound
    >>> bound = generalization_bound(
    ...     0.1, n_samples=10_000, n_classes=(4, 2), radius=1, weight_norm=5, rho=1
    ... )
    >>> round(bound, 3)
    0.358
    """
    from dsml.base import check_count, check_number

    check_count("n_samples", n_samples)
    check_number("radius", radius, least=0)
    check_number("weight_norm", weight_norm, least=0)
    check_number("rho", rho, above=0)
    check_number("delta", delta, above=0, most=1)
    complexity = 2 * radius * weight_norm / rho * np.sqrt(max(n_classes) / n_samples)
    return float(empirical_loss + complexity + 3 * np.sqrt(np.log(2 / delta) / n_samples))
