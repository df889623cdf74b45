"""The spaces in which the kernel scorer measures distance."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from dsml.geometry import centered, evenly_spaced_rows, row_blocks, squared_norms, working_dtype
from dsml.groups import rows_by_group
from dsml.learners import draw_seed

MAX_DAMPED_DIRECTIONS = 200
MAX_DAMPING_ROWS = 4000
# A direction with this share of the variance within pairs has its own halved.
DAMPING_SHARE = 0.01
# Keeps a trace of a row's length when it is put on the sphere.
SPHERE_SOFTNESS = 0.05


class Embedding:
    """Scaled features, with a mean squared distance between rows of about one.

    `on_sphere` evens out the rows' lengths, which in wide features say little about the class.
    Without `standardize`, columns keep their relative spreads: a network's rarely active units
    then stay as quiet as the network made them.
    """

    def __init__(self, X: np.ndarray, *, on_sphere: bool, standardize: bool) -> None:
        self.on_sphere = on_sphere
        self.mean = X.mean(axis=0, dtype=np.float64)
        squares = sum(((X[b] - self.mean) ** 2).sum(axis=0) for b in row_blocks(*X.shape))
        spread = np.sqrt(squares / len(X))
        varies = spread > 1e-12 * np.abs(self.mean)
        self.scale = varies / np.where(varies & standardize, spread, 1)
        self.scale /= np.linalg.norm(self.scale * spread) or 1
        self.single_precision = False
        self.directions = np.zeros((0, X.shape[1]), np.float32)
        self.damping = np.zeros(0, np.float32)
        self.single_precision = (
            working_dtype(self._linear(evenly_spaced_rows(X, 500))) == np.float32
        )

    def damp_nuisance(self, X: np.ndarray, pairs: np.ndarray, rng: np.random.RandomState) -> None:
        """Shrink the directions, such as a car's pose, in which rows of one pair differ most."""
        deviations = self._linear(X)
        for rows in rows_by_group(pairs):
            deviations[rows] -= deviations[rows].mean(axis=0)
        if (total := float(squared_norms(deviations).sum())) < 1e-9:
            return
        rank = min(MAX_DAMPED_DIRECTIONS, *deviations.shape)
        _, singular, self.directions = randomized_svd(
            deviations, rank, n_iter=2, random_state=draw_seed(rng)
        )
        self.damping = 1 - (1 + singular**2 / (DAMPING_SHARE * total)) ** -0.5
        self.scale /= np.sqrt(squared_norms(self._linear(X)).mean())

    def transform(self, X: np.ndarray) -> np.ndarray:
        rows = self._linear(X)
        rows /= (
            np.sqrt(2 * (squared_norms(rows)[:, None] + SPHERE_SOFTNESS))
            if self.on_sphere
            else 2**0.5
        )
        return rows

    def _linear(self, X: np.ndarray) -> np.ndarray:
        rows = centered(X, self.mean, np.float64)
        rows *= self.scale
        if self.single_precision:
            rows = rows.astype(np.float32)
        if len(self.damping):
            rows -= (rows @ self.directions.T * self.damping) @ self.directions
        return rows
