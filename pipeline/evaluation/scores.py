"""Accuracies over folds, scores per class, and paired intervals.

`correct` is what `dsml.metrics.correctness` returns.
"""

from typing import Any

import numpy as np
import pandas as pd

from dsml.labels import codes_of
from dsml.metrics import both_right, calibration_error

MEASURES = ("accuracy_a", "accuracy_b", "accuracy_all")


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
    from sklearn.metrics import precision_recall_fscore_support

    known = ~pd.isna(truth)
    actual, guessed = codes_of(classes, truth[known]), codes_of(classes, predicted[known])
    precision, recall, f1, support = precision_recall_fscore_support(
        actual, guessed, labels=range(len(classes)), zero_division=0
    )
    return {
        "macro_f1": _rounded(f1[support > 0].mean()),
        "balanced_accuracy": _rounded(recall[support > 0].mean()),
        "per_class": {
            name: {"precision": _rounded(p), "recall": _rounded(r), "support": int(n)}
            for name, p, r, n in zip(classes, precision, recall, support, strict=True)
        },
    }


def calibration(correct: np.ndarray, confidence: np.ndarray) -> float:
    right = both_right(correct)
    return _rounded(calibration_error(right[~np.isnan(right)], confidence[~np.isnan(right)]))


def paired_difference(
    correct: np.ndarray, reference: np.ndarray, groups: np.ndarray
) -> dict[str, float]:
    """The gain in getting both labels right on the same items, with a 95% interval.

    Items of one group count as one observation. The interval
    covers the choice of test items, but not that of the training set or the seed.
    """
    from scipy.special import stdtrit

    gains = both_right(correct) - both_right(reference)
    gains, groups = gains[~np.isnan(gains)], groups[~np.isnan(gains)]
    mean = float(gains.mean())
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], gains - mean)
    n_groups = len(totals)
    if n_groups < 2:
        return {"mean": mean, "low": -1.0, "high": 1.0}
    error = np.sqrt(totals @ totals * n_groups / (n_groups - 1)) / len(gains)
    reach = float(stdtrit(n_groups - 1, 0.975) * error)
    return {"mean": mean, "low": max(mean - reach, -1.0), "high": min(mean + reach, 1.0)}


def share_interval(right: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """The mean of `right`, which is 1, 0 or NaN, with a 95% interval.

    This is Korn and Graubard's (1998) interval: Clopper-Pearson's for as many independent items as
    would give the spread that the groups show.
    """
    from scipy.special import betaincinv, stdtrit

    right, groups = right[~np.isnan(right)], groups[~np.isnan(right)]
    count, mean = len(right), float(right.mean())
    totals = np.bincount(np.unique(groups, return_inverse=True)[1], right - mean)
    if (n_groups := len(totals)) < 2:
        return {"mean": mean, "low": 0.0, "high": 1.0}
    variance = totals @ totals * n_groups / (n_groups - 1) / count**2
    # Few groups with a mistake say little about how alike a group's items are. So the observed
    # design effect is pulled towards the worst, by as much as one more such group would pull it.
    n_telling = min(len(set(groups[right == outcome])) for outcome in (0, 1))
    observed = variance * count / (mean * (1 - mean)) if n_telling else 0.0
    size = count / max(1.0, (n_telling * observed + count / n_groups) / (n_telling + 1))
    size *= (stdtrit(count - 1, 0.975) / stdtrit(n_groups - 1, 0.975)) ** 2
    low = betaincinv(size * mean, size * (1 - mean) + 1, 0.025) if mean > 0 else 0.0
    high = betaincinv(size * mean + 1, size * (1 - mean), 0.975) if mean < 1 else 1.0
    return {"mean": mean, "low": float(low), "high": float(high)}


def _rounded(value: Any) -> float:
    return round(float(value), 6)
