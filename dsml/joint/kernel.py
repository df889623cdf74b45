"""The kernel ridge scorer: exact for few rows, and low-rank (Nyström) for many."""

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack

from dsml.geometry import distances_from_products, row_blocks, squared_distances
from dsml.joint.embedding import MAX_DAMPING_ROWS, Embedding, ViewEmbedding
from dsml.joint.partial import UNKNOWN
from dsml.joint.ridge import FIRST_PENALTY, ExactRidge, LowRankRidge, Ridge, fit_tasks
from dsml.joint.training_set import TrainingSet, is_wide


def kernel_scorers(
    X: np.ndarray, max_rank: int, widths: list[int], view_weights: np.ndarray | None
) -> list["KernelScorer"]:
    """Return two kernels that suit different data. The combiner decides how much each counts."""
    kernel = partial(KernelScorer, max_rank=max_rank, widths=widths, view_weights=view_weights)
    if not is_wide(X):
        return [kernel(gamma, standardize=True, damped=False) for gamma in (1.0, 0.125)]
    if view_weights is None:
        return [
            kernel(1.0, standardize=False, damped=False),
            kernel(0.5, standardize=True, damped=True),
        ]
    # Weights that are learnt on one data set's rows may not suit new ones. So the second kernel
    # hedges: it is wide, and counts all views nearly alike, except the useless ones.
    evened = view_weights**0.25
    return [
        kernel(1.0, standardize=False, damped=True),
        kernel(0.25, standardize=True, damped=True, view_weights=evened / evened.sum(axis=0)),
    ]


class KernelScorer:
    """Regresses the one-hot labels of the three tasks with the kernel exp(-gamma × distance²).

    With `view_weights`, of shape (n_views, 2), A and B each weight the views in their own way, and
    so have their own distance. The pairs use the mean of the two.
    """

    def __init__(
        self,
        gamma: float,
        max_rank: int,
        *,
        standardize: bool,
        damped: bool,
        widths: list[int],
        view_weights: np.ndarray | None,
    ) -> None:
        self.gamma, self.max_rank = gamma, max_rank
        self.standardize, self.damped = standardize, damped
        self.widths, self.view_weights = widths, view_weights

    def fit(self, training: TrainingSet, rng: np.random.RandomState) -> list[np.ndarray]:
        X, rows, self.sizes = training.X, training.held_out_rows, training.sizes
        self.embedding = self._fit_embedding(training, rng)
        exact = len(X) <= self.max_rank
        self.landmarks = self.embedding.transform(
            X if exact else X[rng.choice(len(X), self.max_rank, replace=False)]
        )
        self._measure_landmarks()

        # Tasks with the same kernel and the same rows share one regression, which is faster.
        weights = [training.task_weights(task) for task in range(3)]
        shared = self.view_weights is None and np.all(weights)
        batches = [[0, 1, 2]] if shared else [[0], [1], [2]]
        one_hots = list(map(_sparse_one_hot, training.targets, self.sizes))
        targets = [hstack([one_hots[task] for task in batch], format="csr") for batch in batches]
        build = self._exact_ridges if exact else self._low_rank_ridges
        ridges = build(training, targets, weights[: len(batches)])

        self.penalties: list[float] = []
        coefficients, held_out = [], []
        for batch, ridge, truth, row_weights in zip(
            batches, ridges, targets, weights, strict=False
        ):
            sizes = [self.sizes[task] for task in batch]
            first = self.penalties[-1] if self.penalties else FIRST_PENALTY
            penalties, solved, scores = fit_tasks(
                ridge, truth[rows].toarray(), row_weights[rows], sizes, first
            )
            self.penalties += penalties
            coefficients.append(solved)
            held_out += scores
        self.coefficients = np.hstack(coefficients)
        return held_out

    def scores(self, X: np.ndarray) -> list[np.ndarray]:
        coefficients = np.hsplit(self.coefficients, np.cumsum(self.sizes)[:-1])
        blocks = [
            list(map(np.matmul, self._kernels(X[block]), coefficients))
            for block in row_blocks(len(X), max(self.landmarks.shape))
        ]
        return [np.vstack(task) for task in zip(*blocks, strict=True)]

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        # Least-squares outputs span about 0 to 1, while log-odds span several units.
        return 5 * scores

    def _fit_embedding(
        self, training: TrainingSet, rng: np.random.RandomState
    ) -> Embedding | ViewEmbedding:
        X, pairs = training.X, training.targets[2]
        embedding: Embedding | ViewEmbedding
        if self.view_weights is None:
            embedding = Embedding(X, on_sphere=is_wide(X), standardize=self.standardize)
        else:
            embedding = ViewEmbedding(X, self.widths, standardize=self.standardize)
        # Damping uses labels, so it must not see the rows on which the scorer is validated.
        spare = training.spare_rows[pairs[training.spare_rows] != UNKNOWN][:MAX_DAMPING_ROWS]
        if self.damped and len(spare):
            embedding.damp_nuisance(X[spare], pairs[spare], rng)
        return embedding

    def _exact_ridges(
        self, training: TrainingSet, targets: list[csr_array], weights: list[np.ndarray]
    ) -> list[Ridge]:
        return [
            ExactRidge(kernel.copy(), truth.toarray(), row_weights, training.held_out)
            for kernel, truth, row_weights in zip(
                self._landmark_kernels(), targets, weights, strict=False
            )
        ]

    def _low_rank_ridges(
        self, training: TrainingSet, targets: list[csr_array], weights: list[np.ndarray]
    ) -> list[Ridge]:
        X, rows = training.X, training.held_out_rows
        group_sizes = np.array([len(group) for group in training.held_out])
        ridges = [
            LowRankRidge(metric.copy(), kernel, truth[rows].toarray(), weight[rows], group_sizes)
            for metric, kernel, truth, weight in zip(
                self._landmark_kernels(), self._kernels(X[rows]), targets, weights, strict=False
            )
        ]
        for block in row_blocks(len(X), max(self.landmarks.shape)):
            kernels = self._kernels(X[block])
            for ridge, kernel, truth, weight in zip(
                ridges, kernels, targets, weights, strict=False
            ):
                ridge.add_rows(kernel, truth[block], weight[block])
        return list(ridges)

    def _column_weights(self) -> np.ndarray:
        """Return a row of column weights for each distinct distance: one, or those of A and B."""
        if self.view_weights is None:
            return np.ones((1, self.landmarks.shape[1]), self.landmarks.dtype)
        return np.repeat(self.view_weights.T, self.widths, axis=1).astype(self.landmarks.dtype)

    def _measure_landmarks(self) -> None:
        # Kept, because computing these norms would be most of the cost of predicting one row.
        self.landmark_norms = self._column_weights() @ (self.landmarks**2).T

    def _kernels(self, X: np.ndarray) -> list[np.ndarray]:
        """Return, for each task, the kernel values between the rows of `X` and the landmarks."""
        rows = self.embedding.transform(X)
        weighted = self._column_weights()[:, None] * rows
        products = np.vsplit(np.vstack(weighted) @ self.landmarks.T, len(weighted))
        norms = (weighted * rows).sum(axis=2)
        return self._per_task(
            list(map(distances_from_products, products, norms, self.landmark_norms))
        )

    def _landmark_kernels(self) -> list[np.ndarray]:
        """Like `_kernels` among the landmarks, but in float64, as the factorisation needs."""
        scaled = (self.landmarks * np.sqrt(w, dtype=np.float64) for w in self._column_weights())
        return self._per_task([squared_distances(rows, rows) for rows in scaled])

    def _per_task(self, distances: list[np.ndarray]) -> list[np.ndarray]:
        """Overwrite squared distances with kernel values, and return a kernel for each task."""
        for squared in distances:
            squared *= -self.gamma
            np.exp(squared, out=squared)
        if len(distances) == 1:
            return distances * 3
        return [*distances, np.sqrt(distances[0] * distances[1])]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"view_weights": None} | state)
        if "landmarks" in state and "landmark_norms" not in state:  # saved by an earlier release
            self._measure_landmarks()


def _sparse_one_hot(codes: np.ndarray, n_classes: int) -> csr_array:
    rows = np.flatnonzero(codes != UNKNOWN)
    return csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(codes), n_classes))
