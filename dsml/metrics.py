"""The paper's three accuracies, and calibration error."""

from typing import Any

import numpy as np

from dsml.labels import label_columns


def correct_labels(y_true: Any, y_pred: Any) -> np.ndarray:
    """Return an (n, 2) mask of the labels that are right."""
    truth, predicted = label_columns(y_true), label_columns(y_pred)
    if len(truth[0]) != len(predicted[0]):
        raise ValueError(f"y_true has {len(truth[0])} rows, but y_pred has {len(predicted[0])}.")
    return np.column_stack([t == p for t, p in zip(truth, predicted, strict=True)])


def accuracy_a(y_true: Any, y_pred: Any) -> float:
    """Return the share of rows whose label from set A is right.

    Parameters
    ----------
    y_true : array-like of shape (n_samples, 2)
        The true labels.
    y_pred : array-like of shape (n_samples, 2)
        The predicted labels.

    Returns
    -------
    float
        The accuracy, from 0 to 1.

    Examples
    --------
    >>> from dsml import accuracy_a
    >>> accuracy_a([["Audi", "SUV"], ["BMW", "van"]], [["Audi", "SUV"], ["BMW", "SUV"]])
    1.0
    """
    return float(correct_labels(y_true, y_pred)[:, 0].mean())


def accuracy_b(y_true: Any, y_pred: Any) -> float:
    """Return the share of rows whose label from set B is right.

    Parameters
    ----------
    y_true : array-like of shape (n_samples, 2)
        The true labels.
    y_pred : array-like of shape (n_samples, 2)
        The predicted labels.

    Returns
    -------
    float
        The accuracy, from 0 to 1.

    Examples
    --------
    >>> from dsml import accuracy_b
    >>> accuracy_b([["Audi", "SUV"], ["BMW", "van"]], [["Audi", "SUV"], ["BMW", "SUV"]])
    0.5
    """
    return float(correct_labels(y_true, y_pred)[:, 1].mean())


def accuracy_all(y_true: Any, y_pred: Any) -> float:
    """Return the share of rows with both labels right.

    Parameters
    ----------
    y_true : array-like of shape (n_samples, 2)
        The true labels.
    y_pred : array-like of shape (n_samples, 2)
        The predicted labels.

    Returns
    -------
    float
        The accuracy, from 0 to 1.

    Examples
    --------
    >>> from dsml import accuracy_all
    >>> accuracy_all([["Audi", "SUV"], ["BMW", "van"]], [["Audi", "SUV"], ["BMW", "SUV"]])
    0.5
    """
    return float(correct_labels(y_true, y_pred).all(axis=1).mean())


def calibration_error(correct: Any, confidence: Any, n_bins: int = 10) -> float:
    """Return the expected calibration error.

    Rows are put into bins by their confidence. The error is the gap between each bin's mean
    confidence and its accuracy, averaged with the bins' sizes as weights.

    Parameters
    ----------
    correct : array-like of shape (n_samples,)
        Whether each prediction was right.
    confidence : array-like of shape (n_samples,)
        The probability that the model gave to each prediction.
    n_bins : int, default=10
        The number of bins of equal width between 0 and 1.

    Returns
    -------
    float
        The error, from 0 (calibrated) to 1.

    Examples
    --------
    >>> from dsml import calibration_error
    >>> calibration_error([True, False], [0.75, 0.75])
    0.25
    """
    confidence = np.asarray(confidence, dtype=float)
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    gaps = np.bincount(bins, weights=np.asarray(correct, dtype=float) - confidence)
    return float(np.abs(gaps).sum() / len(confidence))


MEASURES = {measure.__name__: measure for measure in (accuracy_a, accuracy_b, accuracy_all)}
SCORERS: dict[str, Any]  # MEASURES as scikit-learn scorers, for `scoring=`


def __getattr__(name: str) -> Any:
    # Importing scikit-learn takes about a second, and only SCORERS needs it.
    if name != "SCORERS":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sklearn.metrics import make_scorer

    globals()[name] = {key: make_scorer(measure) for key, measure in MEASURES.items()}
    return globals()[name]
