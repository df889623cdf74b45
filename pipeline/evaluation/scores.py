"""Accuracies over folds, scores per class, and paired intervals.

`correct` is what `dsml.metrics.correctness` returns.
"""

from typing import Any

import numpy as np
import pandas as pd

from dsml.labels import codes_of
from dsml.metrics import all_right, calibration_error, correctness
from pipeline.formats.label_sets import LabelSets
from pipeline.models.acceptance import lower_bound

# A class with at least MIN_SUPPORT test items is "almost never found" below this recall.
MIN_RECALL, MIN_SUPPORT = 0.2, 5


def measures(keys: list[str]) -> list[str]:
    """The names of each set's accuracy, and then of the share with all labels right."""
    return [f"accuracy_{key}" for key in (*keys, "all")]


def accuracies(
    correct: np.ndarray, fold: np.ndarray, keys: list[str]
) -> dict[str, dict[str, float]]:
    summary = {}
    for measure, hits in zip(measures(keys), (*correct.T, all_right(correct)), strict=True):
        known = ~np.isnan(hits)
        counts = np.bincount(fold[known])
        by_fold = np.bincount(fold[known], hits[known])[counts > 0] / counts[counts > 0]
        summary[measure] = {"mean": _rounded(by_fold.mean()), "std": _rounded(by_fold.std())}
    return summary


def class_scores(truth: np.ndarray, predicted: np.ndarray, classes: list[str]) -> dict[str, Any]:
    """Scores for one set, over all tested items. The means cover the classes that were tested."""
    known = ~pd.isna(truth)
    actual, guessed = codes_of(classes, truth[known]), codes_of(classes, predicted[known])
    # Counted here, since importing scikit-learn would add a second to every report.
    support, answered, found = (
        np.bincount(codes, minlength=len(classes))
        for codes in (actual, guessed, actual[actual == guessed])
    )
    precision = found / answered.clip(1)
    recall = found / support.clip(1)
    f1 = 2 * found / (support + answered).clip(1)
    return {
        "macro_f1": _rounded(f1[support > 0].mean()),
        "balanced_accuracy": _rounded(recall[support > 0].mean()),
        "per_class": {
            name: {"precision": _rounded(p), "recall": _rounded(r), "support": int(n)}
            for name, p, r, n in zip(classes, precision, recall, support, strict=True)
        },
    }


def metrics_from(
    truth: np.ndarray,
    predicted: np.ndarray,
    confidence: np.ndarray,
    fold: np.ndarray,
    sets: LabelSets,
) -> dict[str, Any]:
    correct = correctness(truth, predicted)
    metrics: dict[str, Any] = accuracies(correct, fold, sets.keys)
    metrics["calibration_error"] = calibration(correct, confidence)
    by_set = list(map(class_scores, truth.T, predicted.T, sets.classes))
    for name in by_set[0]:
        metrics |= {f"{name}_{key}": own[name] for key, own in zip(sets.keys, by_set, strict=True)}
    return metrics


def calibration(correct: np.ndarray, confidence: np.ndarray) -> float:
    right = all_right(correct)
    return _rounded(calibration_error(right[~np.isnan(right)], confidence[~np.isnan(right)]))


def paired_difference(
    correct: np.ndarray, reference: np.ndarray, groups: np.ndarray, fold: np.ndarray | None = None
) -> dict[str, float]:
    """The gain in getting all labels right on the same items, with a 95% interval.

    Each `fold` counts the same, as in `accuracies`. Items of one group count as one observation.
    The interval covers the choice of test items, but not that of the training set or the seed.
    """
    from scipy.special import stdtrit

    gains = all_right(correct) - all_right(reference)
    known = ~np.isnan(gains)
    gains, fold = gains[known], np.zeros(known.sum(), int) if fold is None else fold[known]
    weights = 1 / np.bincount(fold)[fold] / len(set(fold))
    mean = float(weights @ gains)
    numbers = np.unique(groups[known], return_inverse=True)[1]
    totals = np.bincount(numbers, weights * (gains - mean))
    n_groups = len(totals)
    if n_groups < 2:
        return {"mean": mean, "low": -1.0, "high": 1.0}
    # If the methods differ in few groups, the spread looks smaller than it is. So we add one won
    # and one lost group, as Bonett and Price (2012) do for items. Each is as large as the largest
    # difference in any group, with a floor that is higher when fewer groups differ.
    n_differing = len(set(numbers[gains != 0]))
    furthest = np.abs(np.bincount(numbers, weights * gains)).max()
    assumed = max(furthest, 1 / n_groups / np.sqrt(1 + n_differing))
    variance = totals @ totals * n_groups / (n_groups - 1) + 2 * assumed**2
    reach = float(stdtrit(n_groups - 1, 0.975) * np.sqrt(variance))
    return {"mean": mean, "low": max(mean - reach, -1.0), "high": min(mean + reach, 1.0)}


def share_interval(right: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """The mean of `right`, which is 1, 0 or NaN, with a 95% interval."""
    known = ~np.isnan(right)
    right, groups = right[known], np.unique(groups[known], return_inverse=True)[1]
    low, high = lower_bound(right, groups, 0.025), 1 - lower_bound(1 - right, groups, 0.025)
    return {"mean": float(right.mean()), "low": low, "high": high}


def _rounded(value: Any) -> float:
    return round(float(value), 6)


def seldom_found(scores: dict[str, Any]) -> dict[str, Any]:
    """Of one set's `class_scores`, those of the classes that are almost never found."""
    return {
        label: own
        for label, own in scores["per_class"].items()
        if own["support"] >= MIN_SUPPORT and own["recall"] < MIN_RECALL
    }
