"""Accuracies over folds, and paired intervals. `correct` is a rows × 2 mask."""

import numpy as np
from scipy.special import stdtrit

from dsml.metrics import MEASURES


def accuracies(correct: np.ndarray, fold: np.ndarray) -> dict[str, dict[str, float]]:
    summary = {}
    for measure, hits in zip(MEASURES, (*correct.T, correct.all(axis=1)), strict=True):
        by_fold = np.bincount(fold, hits) / np.bincount(fold)
        summary[measure] = {
            "mean": round(float(by_fold.mean()), 6),
            "std": round(float(by_fold.std()), 6),
        }
    return summary


def paired_difference(
    correct: np.ndarray, reference: np.ndarray, unit: np.ndarray
) -> dict[str, float]:
    """The gain in overall accuracy on the same items, with a 95% interval.

    Items of one unit count as one observation. The interval covers the choice of test items,
    not that of the training set or the seed.
    """
    gains = correct.all(axis=1).astype(float) - reference.all(axis=1)
    mean = float(gains.mean())
    totals = np.bincount(np.unique(unit, return_inverse=True)[1], gains - mean)
    n_units = len(totals)
    if n_units < 2:
        return {"mean": mean, "low": -1.0, "high": 1.0}
    error = np.sqrt(totals @ totals * n_units / (n_units - 1)) / len(gains)
    reach = float(stdtrit(n_units - 1, 0.975) * error)
    return {"mean": mean, "low": max(mean - reach, -1.0), "high": min(mean + reach, 1.0)}
