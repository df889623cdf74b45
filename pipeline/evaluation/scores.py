"""Accuracies over folds, scores per class, and paired intervals.

`correct` has a row per item and a column per set: 1 for a right label, 0 for a wrong one, and NaN
where the true label is unknown. Each measure counts the items that have the labels it needs.
"""

from typing import Any

import numpy as np
import pandas as pd

from dsml.labels import codes_of

MEASURES = ("accuracy_a", "accuracy_b", "accuracy_all")


def correctness(truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return np.where(pd.isna(truth), np.nan, truth == predicted)


def both_right(correct: np.ndarray) -> np.ndarray:
    return correct.prod(axis=1, dtype=float)


def accuracies(correct: np.ndarray, fold: np.ndarray) -> dict[str, dict[str, float]]:
    summary = {}
    for measure, hits in zip(MEASURES, (*correct.T, both_right(correct)), strict=True):
        known = ~np.isnan(hits)
        counts = np.bincount(fold[known])
        by_fold = np.bincount(fold[known], hits[known])[counts > 0] / counts[counts > 0]
        summary[measure] = {"mean": _rounded(by_fold.mean()), "std": _rounded(by_fold.std())}
    return summary


def class_scores(truth: np.ndarray, predicted: np.ndarray, classes: list[str]) -> dict[str, Any]:
    """Scores for one set, over all tested items. The means cover the classes that were tested."""
    # Counting here spares the report stage the import of scikit-learn, which is half its time.
    known = ~pd.isna(truth)
    actual, guessed = codes_of(classes, truth[known]), codes_of(classes, predicted[known])
    support, n_predicted, hits = (
        np.bincount(codes, minlength=len(classes))
        for codes in (actual, guessed, actual[actual == guessed])
    )
    precision, recall = hits / np.maximum(n_predicted, 1), hits / np.maximum(support, 1)
    f1 = 2 * hits / np.maximum(n_predicted + support, 1)
    return {
        "macro_f1": _rounded(f1[support > 0].mean()),
        "balanced_accuracy": _rounded(recall[support > 0].mean()),
        "per_class": {
            name: {"precision": _rounded(p), "recall": _rounded(r), "support": int(n)}
            for name, p, r, n in zip(classes, precision, recall, support, strict=True)
        },
    }


def calibration(correct: np.ndarray, confidence: np.ndarray) -> float:
    from dsml.metrics import calibration_error

    right = both_right(correct)
    return _rounded(calibration_error(right[~np.isnan(right)], confidence[~np.isnan(right)]))


def paired_difference(
    correct: np.ndarray, reference: np.ndarray, unit: np.ndarray
) -> dict[str, float]:
    """The gain in getting both labels right on the same items, with a 95% interval.

    Items that share a `unit` (a group, or duplicates) count as one observation. The interval
    covers the choice of test items, but not that of the training set or the seed.
    """
    from scipy.special import stdtrit

    gains = both_right(correct) - both_right(reference)
    gains, unit = gains[~np.isnan(gains)], unit[~np.isnan(gains)]
    mean = float(gains.mean())
    totals = np.bincount(np.unique(unit, return_inverse=True)[1], gains - mean)
    n_units = len(totals)
    if n_units < 2:
        return {"mean": mean, "low": -1.0, "high": 1.0}
    error = np.sqrt(totals @ totals * n_units / (n_units - 1)) / len(gains)
    reach = float(stdtrit(n_units - 1, 0.975) * error)
    return {"mean": mean, "low": max(mean - reach, -1.0), "high": min(mean + reach, 1.0)}


def _rounded(value: Any) -> float:
    return round(float(value), 6)
