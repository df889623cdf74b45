"""The confidence from which predictions reach a wanted precision."""

from dataclasses import dataclass

import numpy as np

MAX_THRESHOLDS = 200
# The precision at each threshold is a one-sided Clopper-Pearson bound with this error rate.
RISK = 0.05


@dataclass
class AcceptanceCurve:
    """For falling thresholds: how many held-out items reached it, and how many were right."""

    thresholds: np.ndarray
    n_accepted: np.ndarray
    n_right: np.ndarray

    @classmethod
    def fit(cls, confidence: np.ndarray, right: np.ndarray) -> "AcceptanceCurve":
        """`right` is 1 or 0 for each item, or NaN if that is unknown."""
        confidence, right = confidence[~np.isnan(right)], right[~np.isnan(right)]
        order = np.argsort(-confidence, kind="stable")
        descending = confidence[order]
        thresholds = np.unique(descending[:: -max(1, len(order) // MAX_THRESHOLDS)])[::-1]
        n_accepted = np.searchsorted(-descending, -thresholds, side="right")
        return cls(thresholds, n_accepted, np.cumsum(right[order])[n_accepted - 1])

    @property
    def coverage(self) -> np.ndarray:
        return self.n_accepted / self.n_accepted[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.n_right / self.n_accepted

    @property
    def assured_precision(self) -> np.ndarray:
        from scipy.special import betaincinv

        bound = betaincinv(np.maximum(self.n_right, 1), self.n_accepted - self.n_right + 1, RISK)
        return np.where(self.n_right > 0, bound, 0)

    def place_of(self, precision: float) -> int | None:
        """The position of the lowest threshold that assures `precision`, if one does."""
        enough = np.flatnonzero(self.assured_precision >= precision)
        return int(enough[-1]) if len(enough) else None
