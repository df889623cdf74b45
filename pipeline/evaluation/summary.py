"""What is stored about one method's test predictions: its metrics, and the paper's margins."""

from typing import Any

import numpy as np

from dsml.metrics import correctness
from dsml.theory import all_label_margin, set_margins
from pipeline.evaluation.scores import accuracies, calibration, class_scores
from pipeline.formats.dataset import LabelledData
from pipeline.formats.folds import Folds
from pipeline.formats.predictions import OutOfFold


def metrics_of(data: LabelledData, folds: Folds, predictions: OutOfFold) -> dict[str, Any]:
    truth, fold = data.truth[predictions.rows], folds.fold[predictions.rows]
    return metrics_from(truth, predictions.labels, predictions.confidence, fold, data.class_names)


def metrics_from(
    truth: np.ndarray,
    predicted: np.ndarray,
    confidence: np.ndarray,
    fold: np.ndarray,
    class_names: list[list[str]],
) -> dict[str, Any]:
    correct = correctness(truth, predicted)
    metrics: dict[str, Any] = accuracies(correct, fold)
    metrics["calibration_error"] = calibration(correct, confidence)
    by_set = list(map(class_scores, truth.T, predicted.T, class_names))
    for key in by_set[0]:
        metrics |= {f"{key}_a": by_set[0][key], f"{key}_b": by_set[1][key]}
    return metrics


def margins_of(predictions: OutOfFold) -> dict[str, np.ndarray]:
    """NaN for an item that lacks a label."""
    scored = predictions.probabilities, predictions.codes.clip(0)
    margins = {
        "set_margin": set_margins(*scored).min(axis=1),
        "all_label_margin": all_label_margin(*scored),
    }
    is_complete = (predictions.codes >= 0).all(axis=1)
    return {name: np.where(is_complete, values, np.nan) for name, values in margins.items()}
