"""Limits on feature values, so that one wild cell cannot decide a column's scale or a distance."""

import numpy as np

from dsml.geometry import row_blocks

# A column's usual range leaves out this share of the rows at each end.
TRIMMED_SHARE = 0.01
MIN_ROWS_TO_TRIM = 20
# A training value may lie this many usual ranges outside the usual range.
TRAINING_REACH = 2.0
# A new value may lie this many usual ranges outside the training values.
PREDICTION_REACH = 0.25
# Columns beyond 2 to the power of ± this are rescaled, since their squares would leave float64.
MAX_EXPONENT = 100


class FeatureLimits:
    """Clips each column to limits that are learnt from the bulk of its training values."""

    def fit_transform(self, X: np.ndarray) -> np.ndarray:
        """Learn the limits, and return the clipped training rows."""
        blocks = [_order_statistics(X[:, columns]) for columns in row_blocks(*X.shape[::-1])]
        statistics = np.hstack(blocks)
        exponents = np.frexp(np.abs(statistics[1:3]).max(axis=0))[1]
        self.exponents = np.where(np.abs(exponents) > MAX_EXPONENT, exponents, 0)
        with np.errstate(over="ignore"):
            lowest, low, high, highest = np.ldexp(statistics, -self.exponents)
        usual_range = high - low
        self.lower = np.maximum(lowest, low - TRAINING_REACH * usual_range)
        self.upper = np.minimum(highest, high + TRAINING_REACH * usual_range)
        X = self.transform(X)
        self.lower -= PREDICTION_REACH * usual_range
        self.upper += PREDICTION_REACH * usual_range
        return X

    def transform(self, X: np.ndarray) -> np.ndarray:
        # A value that overflows here becomes infinite, and is then clipped like any large one.
        with np.errstate(over="ignore"):
            if self.exponents.any():
                X = np.ldexp(X, -self.exponents)
            return np.clip(X, self.lower.astype(X.dtype), self.upper.astype(X.dtype))


def _order_statistics(X: np.ndarray) -> np.ndarray:
    """Return four rows: each column's minimum, the two ends of its usual range, its maximum."""
    ordered = np.array(X.T, order="C")
    ordered.sort()
    at_least = int(len(X) >= MIN_ROWS_TO_TRIM)
    trimmed = max(at_least, int(len(X) * TRIMMED_SHARE))
    # In a sparse column the rare values are the information, so trim a single row there.
    trimmed_rows = np.where(ordered[:, trimmed] == ordered[:, -1 - trimmed], at_least, trimmed)
    columns = np.arange(len(ordered))
    low, high = ordered[columns, trimmed_rows], ordered[columns, -1 - trimmed_rows]
    return np.array([ordered[:, 0], low, high, ordered[:, -1]], dtype=np.float64)
