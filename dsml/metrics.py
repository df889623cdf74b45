"""The paper's three accuracies, and calibration error."""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

from dsml.labels import label_columns


def correct_labels(y_true: Any, y_pred: Any) -> np.ndarray:
    """Return an (n, 2) mask of the labels that are right."""
    truth, predicted = label_columns(y_true), label_columns(y_pred)
    if len(truth[0]) != len(predicted[0]):
        raise ValueError(f"y_true has {len(truth[0])} rows, but y_pred has {len(predicted[0])}.")
    return np.column_stack([t == p for t, p in zip(truth, predicted, strict=True)])


def accuracy_a(y_true: Any, y_pred: Any) -> float:
    """The share of rows whose label from set A is right."""
    return float(correct_labels(y_true, y_pred)[:, 0].mean())


def accuracy_b(y_true: Any, y_pred: Any) -> float:
    """The share of rows whose label from set B is right."""
    return float(correct_labels(y_true, y_pred)[:, 1].mean())


def accuracy_all(y_true: Any, y_pred: Any) -> float:
    """The share of rows with both labels right."""
    return float(correct_labels(y_true, y_pred).all(axis=1).mean())


def calibration_error(correct: Any, confidence: Any, n_bins: int = 10) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy in equal bins."""
    confidence = np.asarray(confidence, dtype=float)
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    gaps = np.bincount(bins, weights=np.asarray(correct, dtype=float) - confidence)
    return float(np.abs(gaps).sum() / len(confidence))


MEASURES = {measure.__name__: measure for measure in (accuracy_a, accuracy_b, accuracy_all)}
SCORERS = {name: make_scorer(measure) for name, measure in MEASURES.items()}
