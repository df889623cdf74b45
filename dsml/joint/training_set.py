"""What a scorer is given, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dsml.groups import rows_by_group
from dsml.labels import pair_codes

# The combiner has a dozen weights, so a sample of the rows is enough to fit them.
MAX_HELD_OUT_ROWS = 6000
MAX_HELD_OUT_CELLS = 3_000_000
MIN_HELD_OUT_GROUPS = 5
NARROW_MAX_FEATURES = 128


@dataclass
class TrainingSet:
    """Three classification tasks on the same rows: set A, set B, and the pairs that occur."""

    X: np.ndarray
    targets: list[np.ndarray]
    sizes: list[int]
    groups: np.ndarray
    held_out: list[np.ndarray]  # the rows of each group that is scored without itself
    spare_rows: np.ndarray  # all others, shuffled
    is_wide: bool

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        codes: np.ndarray,
        sizes: tuple[int, int],
        groups: np.ndarray,
        rng: np.random.RandomState,
    ) -> "TrainingSet":
        seen, pairs = np.unique(pair_codes(codes, sizes[1]), return_inverse=True)
        members = rows_by_group(groups)
        members = [members[index] for index in rng.permutation(len(members))]
        budget = min(MAX_HELD_OUT_ROWS, max(500, MAX_HELD_OUT_CELLS // (sizes[0] * sizes[1])))
        enough = int(np.searchsorted(np.cumsum([len(rows) for rows in members]), budget)) + 1
        is_wide = X.shape[1] > NARROW_MAX_FEATURES
        # Wide features keep half of the groups spare, to learn a distance from.
        available = (len(members) + 1) // 2 if is_wide else len(members)
        held_out = members[: min(max(enough, MIN_HELD_OUT_GROUPS), available)]
        spare = rng.permutation(np.setdiff1d(np.arange(len(X)), np.concatenate(held_out)))
        tasks = [*codes.T, pairs], [*sizes, len(seen)]
        return cls(X, *tasks, groups, held_out, spare, is_wide)

    @property
    def held_out_rows(self) -> np.ndarray:
        return np.concatenate(self.held_out)


class Scorer(Protocol):
    """Gives three arrays, rows × classes, that estimate the probabilities of the three tasks."""

    def fit(self, training: TrainingSet, rng: np.random.RandomState) -> list[np.ndarray]:
        """Fit on all rows; return scores of the held-out rows, each made without its group."""

    def scores(self, X: np.ndarray) -> list[np.ndarray]: ...

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        """Put scores on a scale like that of log-probabilities."""
