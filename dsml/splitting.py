"""Cross-validation folds that balance label pairs."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length, check_random_state

from dsml.groups import number_by_appearance, rows_by_group
from dsml.labels import encode_labels, pair_codes


class PairStratifiedKFold(BaseCrossValidator):
    """K folds with about the same share of every pair.

    A pair with fewer rows than folds is spread over as many folds as it can reach, with a
    warning. Rows that share a value in `groups` stay in one fold. `shuffle=None` shuffles
    when a `random_state` is given.
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool | None = None, random_state: Any = None
    ) -> None:
        if not isinstance(n_splits, int | np.integer) or n_splits < 2:
            raise ValueError(f"n_splits must be a whole number of 2 or more; got {n_splits!r}.")
        self.n_splits = n_splits
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each fold."""
        check_consistent_length(X, y, groups)
        folds = self.assign(y, groups)
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)

    def assign(self, y: Any, groups: Any = None, *, warn: bool = True) -> np.ndarray:
        """Return the fold in which each row is tested."""
        classes, codes = encode_labels(y)
        _, pairs, totals = np.unique(
            pair_codes(codes, len(classes[1])), return_inverse=True, return_counts=True
        )
        units = rows_by_group(
            np.arange(len(pairs)) if groups is None else number_by_appearance(groups)
        )
        if len(units) < self.n_splits:
            what = "rows" if groups is None else "groups"
            raise ValueError(f"Cannot make {self.n_splits} folds from {len(units)} {what}.")
        if warn and (n_rare := int((totals < self.n_splits).sum())):
            warnings.warn(
                f"{n_rare} label pair(s) have fewer rows than the {self.n_splits} folds, "
                "so some folds do not test them.",
                stacklevel=2,
            )
        if self.random_state is not None if self.shuffle is None else self.shuffle:
            order = check_random_state(self.random_state).permutation(len(units))
            units = [units[index] for index in order]
        # Large groups go first, so that small ones can even out what they unbalance.
        units.sort(key=lambda rows: (-len(rows), pairs[rows[0]]))
        return self._place(units, pairs, totals)

    def _place(self, units: list[np.ndarray], pairs: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Put each unit in the fold that has least of its pairs, or else the fewest rows."""
        counts = np.zeros((len(totals), self.n_splits))
        sizes = np.zeros(self.n_splits)
        folds = np.empty(len(pairs), dtype=np.intp)
        for rows in units:
            members = pairs[rows]
            crowding = (counts[members] / totals[members, None]).sum(axis=0)
            fold = np.lexsort((sizes, crowding))[0]
            folds[rows] = fold
            sizes[fold] += len(rows)
            np.add.at(counts[:, fold], members, 1)
        return folds
