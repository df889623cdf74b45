"""The kernel ridge scorer: exact for few rows, and low-rank (Nyström) for many."""

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array, hstack

from dsml.geometry import row_blocks, squared_distances
from dsml.joint.embedding import MAX_DAMPING_ROWS, Embedding
from dsml.joint.ridge import Spectrum, strong_directions
from dsml.joint.training_set import TrainingSet

PENALTIES = np.logspace(-4, 1, 11)


def kernel_scorers(is_wide: bool, max_rank: int) -> list["KernelScorer"]:
    """Two views of the rows that suit different data; the combiner picks between them."""
    if is_wide:
        return [KernelScorer(1.0, max_rank), KernelScorer(0.5, max_rank, damped=True)]
    return [KernelScorer(1.0, max_rank), KernelScorer(0.125, max_rank)]


class KernelScorer:
    """Regresses the indicators of all three tasks, with the kernel exp(-gamma × distance²)."""

    def __init__(self, gamma: float, max_rank: int, *, damped: bool = False) -> None:
        self.gamma, self.max_rank, self.damped = gamma, max_rank, damped

    def fit(self, training: TrainingSet, rng: np.random.RandomState) -> list[np.ndarray]:
        X = training.X
        standardize = self.damped or not training.is_wide
        self.embedding = Embedding(X, on_sphere=training.is_wide, standardize=standardize)
        # Damping looks at labels, so it must not see the rows that judge the scorer.
        if self.damped and len(spare := training.spare_rows[:MAX_DAMPING_ROWS]):
            self.embedding.damp_nuisance(X[spare], training.targets[2][spare], rng)
        self.sizes = training.sizes
        targets = hstack([_indicators(codes) for codes in training.targets], format="csr")
        rows = training.held_out_rows
        if len(X) <= self.max_rank:
            spectrum, basis, features = self._exact(X, targets, rows)
        else:
            self.landmarks = self.embedding.transform(
                X[rng.choice(len(X), self.max_rank, replace=False)]
            )
            spectrum, basis, features = self._low_rank(X, targets, rows)

        truth = targets[rows].toarray()
        group_sizes = np.array([len(group) for group in training.held_out])
        best: dict[int, tuple[float, float, np.ndarray]] = {}
        for penalty in PENALTIES:
            predicted = spectrum.held_out(features, truth, group_sizes, penalty)
            for task, errors in enumerate(self._by_task((predicted - truth) ** 2)):
                if task not in best or errors.sum() < best[task][0]:
                    best[task] = errors.sum(), penalty, self._by_task(predicted)[task]
        self.penalties = [float(penalty) for _, penalty, _ in best.values()]
        weights = [
            self._by_task(spectrum.weights(p))[task] for task, p in enumerate(self.penalties)
        ]
        self.coefficients = basis @ np.hstack(weights)
        return [scores for _, _, scores in best.values()]

    def scores(self, X: np.ndarray) -> list[np.ndarray]:
        blocks = row_blocks(len(X), max(self.landmarks.shape))
        return self._by_task(np.vstack([self._kernel(X[b]) @ self.coefficients for b in blocks]))

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        # Least-squares outputs span about 0 to 1 where log-odds span several units.
        return 5 * scores

    def _by_task(self, columns: np.ndarray) -> list[np.ndarray]:
        return np.hsplit(columns, np.cumsum(self.sizes)[:-1])

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        return self._similarity(self.embedding.transform(X), self.landmarks)

    def _landmark_kernel(self) -> np.ndarray:
        landmarks = self.landmarks.astype(np.float64)
        return self._similarity(landmarks, landmarks)

    def _similarity(self, rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        squared = squared_distances(rows, landmarks)
        squared *= -self.gamma
        return np.exp(squared, out=squared)

    def _exact(
        self, X: np.ndarray, targets: csr_array, rows: np.ndarray
    ) -> tuple[Spectrum, np.ndarray, np.ndarray]:
        """Return the spectrum, the map from kernel values to its features, and those of `rows`."""
        self.landmarks = self.embedding.transform(X)
        energies, vectors = strong_directions(self._landmark_kernel(), 1e-9)
        features = vectors * np.sqrt(energies)
        spectrum = Spectrum(energies, (targets.T @ features).T)
        return spectrum, vectors / np.sqrt(energies), features[rows]

    def _low_rank(
        self, X: np.ndarray, targets: csr_array, rows: np.ndarray
    ) -> tuple[Spectrum, np.ndarray, np.ndarray]:
        """As `_exact`, in one pass over the rows that keeps only rank × rank sums."""
        rank = len(self.landmarks)
        normal, moments = np.zeros((rank, rank)), np.zeros((targets.shape[1], rank))
        for block in row_blocks(len(X), max(self.landmarks.shape)):
            kernel = self._kernel(X[block]).astype(np.float64)
            normal += kernel.T @ kernel
            moments += targets[block].T @ kernel
        metric = self._landmark_kernel()
        metric[np.diag_indices(rank)] += 1e-5
        energies, basis = linalg.eigh(normal, metric, driver="gvd", check_finite=False)
        spectrum = Spectrum(np.maximum(energies, 0), (moments @ basis).T)
        return spectrum, basis, self._kernel(X[rows]) @ basis


def _indicators(codes: np.ndarray) -> csr_array:
    return csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
