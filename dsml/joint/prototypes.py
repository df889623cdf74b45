"""Evidence that needs no training: the similarity of a row to a given vector for each pair."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_softmax, logsumexp
from sklearn.preprocessing import normalize

from dsml.joint import combiner
from dsml.joint.combiner import WeightPrior
from dsml.partial import UNKNOWN

# This many labelled rows are plenty to fit three weights.
MAX_ROWS = 1000
# The weights stay above zero, so that the prototypes still decide where nothing else does.
PRIOR = WeightPrior(1.0, precision=4.0, lowest=0.02)


class PrototypeScorer:
    """Gives three terms: its log-probability of A, that of B, and what the pair adds to them."""

    def __init__(
        self, prototypes: Mapping[Any, Any], columns: Any, classes: list[np.ndarray], width: int
    ) -> None:
        self.start, self.stop = (0, width) if columns is None else map(int, columns)
        try:
            vectors = [[prototypes[a, b] for b in classes[1].tolist()] for a in classes[0].tolist()]
        except KeyError as error:
            raise ValueError(f"prototypes has no vector for the pair {error}.") from None
        self.vectors = np.array(vectors, dtype=np.float32)
        if not 0 <= self.start < self.stop <= width or self.vectors.shape[2:] != (
            self.stop - self.start,
        ):
            raise ValueError(
                f"Each of prototypes must be as long as prototype_columns, {self.start} to "
                f"{self.stop} of the {width} columns of X; got {self.vectors.shape[2:]}."
            )
        if not np.isfinite(self.vectors).all():
            raise ValueError("prototypes must be finite.")
        self.weights = np.ones(3)

    def fit(self, X: np.ndarray, codes: np.ndarray, row_weights: np.ndarray) -> "PrototypeScorer":
        """Learn how much the terms count on their own. They need no held-out rows for that."""
        self.has_rows = [
            np.isin(np.arange(size), column[column != UNKNOWN])
            for size, column in zip(self.vectors.shape, codes.T, strict=False)
        ]
        if len(X):
            rows = slice(None, None, -(-len(X) // MAX_ROWS))
            terms, priors = self.terms(X[rows]), [PRIOR] * 3
            self.weights = combiner.fit_weights(terms, priors, codes[rows], row_weights[rows])[0]
        return self

    def terms(self, X: np.ndarray) -> list[np.ndarray]:
        logits = np.einsum(
            "nd,abd->nab", normalize(X[:, self.start : self.stop]), self.vectors, optimize=True
        )
        pairs = log_softmax(logits.astype(float), axis=(1, 2))
        a, b = (logsumexp(pairs, axis=axis, keepdims=True) for axis in (2, 1))
        return [a, b, pairs - a - b]

    def with_absent_classes(
        self, logits: np.ndarray, terms: list[np.ndarray], allowed: np.ndarray
    ) -> np.ndarray:
        """Let the prototypes alone rate the classes that no training row has.

        The other scorers can only speak against such a class, however well it fits.
        """
        absent = allowed & ~np.outer(*self.has_rows)
        if not absent.any():
            return logits
        own = np.where(allowed, combiner.pair_logits(terms, self.weights), -np.inf)
        if not (present := allowed & ~absent).any():
            return own
        shift = logsumexp(own[:, present], axis=1) - logsumexp(logits[:, present], axis=1)
        return np.where(absent, own, logits + shift[:, None, None])
