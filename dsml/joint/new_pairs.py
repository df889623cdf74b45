"""The probability of pairs that training never showed.

No held-out row of the joint model has such a pair, so its combiner cannot learn what one looks
like. This second log-linear model is fitted on held-out rows twice: as they are, and with their own
pair removed from training too. It decides how likely each unseen pair is. The rest of the
probability is shared among the seen pairs as before.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import logit, logsumexp

from dsml.joint import combiner
from dsml.joint.combiner import WeightPrior
from dsml.joint.kernel import KernelScorer, sample_rows
from dsml.joint.training_set import TrainingSet
from dsml.labels import one_hot
from dsml.partial import UNKNOWN, count_pairs

N_FOLDS = 4
# At most this many pairs are removed in each fold. The model has only a dozen weights to fit.
MAX_REMOVED_PAIRS = 200
# Keeps the means of A and of B solvable: only their sum is determined.
MEANS_PENALTY = 0.01
# The chance of a new pair is shared among all unseen pairs, so this term's weight is fixed at 1.
SHARING_PRIOR = WeightPrior(1.0, precision=1e4)
BONUS_PRIOR = WeightPrior(0.0, precision=1 / 16, lowest=None)

# Some training rows, the pair counts of the rows that were trained on, the rows' scores for each
# kernel and task, and their `AdditiveMeans.scores`.
Scored = tuple[np.ndarray, np.ndarray, list[np.ndarray], np.ndarray]


class NewPairModel:
    """Calibrated for data in which half of the rows have a new pair. `adjust` sets the share."""

    def fit(
        self,
        training: TrainingSet,
        kernels: Sequence[KernelScorer],
        given: Callable[[np.ndarray], list[np.ndarray]],
        rng: np.random.RandomState,
    ) -> "NewPairModel":
        """`given` returns the prototypes' terms for some training rows, or an empty list."""
        sizes = training.sizes[0], training.sizes[1]
        self.counts = count_pairs(training.codes, sizes)
        self.means = AdditiveMeans(kernels[-1].landmarks, training.codes, sizes)
        sample = sample_rows(training, kernels[0].max_rank, rng)
        rows, group_sizes, _ = training.held_out_last(sample)
        fold = np.full(len(rows), -1)
        fold[-group_sizes.sum() :] = np.repeat(np.arange(len(group_sizes)) % N_FOLDS, group_sizes)
        matrices = [
            kernel.training_kernel(task, rows)(slice(None), slice(None))
            for kernel in kernels
            for task in range(3)
        ]
        parts = [
            part
            for number in np.unique(fold[fold >= 0])
            for part in _score_fold(training, kernels, matrices, rows, fold == number, rng)
        ]
        self.spread = 1.0
        # Sorted: for each held-out row of a seen pair, the log-odds that would make it wrong.
        self.margins = np.array([np.inf])
        priors = _priors(len(kernels), len(given(rows[:1])))
        self.weights = np.array([prior.mean for prior in priors])
        if parts:
            scored = np.concatenate([part[0] for part in parts])
            self._fit_weights(parts, training.codes[scored], given(scored), priors)
        return self

    def adjust(
        self,
        logits: np.ndarray,
        scores: list[np.ndarray],
        embedded: np.ndarray,
        given: list[np.ndarray],
        allowed: np.ndarray,
        share: float,
    ) -> np.ndarray:
        """Turn the joint model's `logits` into those for data with this `share` of new pairs."""
        seen, unseen = allowed & (self.counts > 0), allowed & (self.counts == 0)
        if not (seen.any() and unseen.any()):
            return logits
        terms = self._terms(self.counts[None], scores, self.means.scores(embedded), unseen.sum())
        own = combiner.pair_logits(given + terms, self.weights)
        shift = logsumexp(own[:, seen], axis=1) - logsumexp(logits[:, seen], axis=1)
        return np.where(unseen, own + self.log_odds(share), logits + shift[:, None, None])

    def log_odds(self, share: float) -> float:
        """What is added to the logits of the unseen pairs."""
        # On weak features the calibrated odds trade many right answers for hardly more new ones.
        # So they are lowered until held-out rows of seen pairs lose at most `share` squared.
        return min(logit(share), self.margins[int(share**2 * len(self.margins))])

    def _fit_weights(
        self,
        parts: list[Scored],
        codes: np.ndarray,
        given: list[np.ndarray],
        priors: list[WeightPrior],
    ) -> None:
        additive = np.concatenate([part[3] for part in parts])
        counts = np.repeat([part[1] for part in parts], [len(part[0]) for part in parts], axis=0)
        scores = list(map(np.vstack, zip(*(part[2] for part in parts), strict=True)))
        self.spread = float(additive.std(axis=(1, 2)).mean()) or 1.0
        n_unseen = (counts == 0).sum(axis=(1, 2), keepdims=True)
        is_new = (counts[np.arange(len(codes)), *codes.T] == 0).astype(int)
        # Both kinds of row get the same total weight. Most rows occur twice, so they count half.
        row_weights = len(codes) / 4 / np.bincount(is_new)[is_new]
        terms = self._terms(counts, scores, additive, n_unseen)
        self.weights = combiner.fit_weights(given + terms, priors, codes, row_weights)[0]
        if len(old := np.flatnonzero(is_new == 0)):
            logits = combiner.pair_logits(given + terms, self.weights)[old]
            true = logits[np.arange(len(old)), *codes[old].T]
            # The pairs that these rows compete with are those that the whole training set lacks.
            best_seen = logits[:, self.counts > 0].max(axis=1)
            best_unseen = logits[:, self.counts == 0].max(axis=1)
            self.margins = np.sort(np.where(true == best_seen, true - best_unseen, np.inf))

    def _terms(
        self, counts: np.ndarray, scores: list[np.ndarray], additive: np.ndarray, n_unseen: Any
    ) -> list[np.ndarray]:
        """The scores of A and B get one weight at seen pairs and another at unseen ones."""
        seen, unseen = counts > 0, counts == 0
        terms: list[np.ndarray] = []
        for a, b, by_pair in zip(scores[::3], scores[1::3], scores[2::3], strict=True):
            pairs = np.zeros((len(a), self.counts.size))
            pairs[:, np.flatnonzero(self.counts)] = by_pair[:, : np.count_nonzero(self.counts)]
            sets = a[:, :, None], b[:, None, :]
            parts = [
                pairs.reshape(additive.shape) * seen,
                *(s * m for s in sets for m in (seen, unseen)),
            ]
            terms += map(KernelScorer.evidence, parts)
        return [
            *terms,
            3 * additive / self.spread,
            combiner.relative_log_frequency(counts) * seen,
            -np.log(np.maximum(n_unseen, 1)) * unseen,
            1.0 * unseen,
        ]


def _priors(n_kernels: int, n_given: int) -> list[WeightPrior]:
    evidence = [WeightPrior(0.5)] * n_given
    evidence += [WeightPrior(0.5 / n_kernels)] * (5 * n_kernels) + [WeightPrior(0.5)]
    return [*evidence, combiner.FREQUENCY_PRIOR, SHARING_PRIOR, BONUS_PRIOR]


class AdditiveMeans:
    """Expects a pair's rows near the sum of two means: one for its A, and one for its B."""

    def __init__(self, points: np.ndarray, codes: np.ndarray, sizes: tuple[int, int]) -> None:
        design = np.hstack([one_hot(codes[:, i], sizes[i], points.dtype) for i in (0, 1)])
        design *= (codes != UNKNOWN).all(axis=1, keepdims=True)
        normal = design.T @ design + MEANS_PENALTY * np.eye(sum(sizes))
        self.a, self.b = np.vsplit(np.linalg.solve(normal, design.T @ points), [sizes[0]])

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Return rows × A × B: minus the squared distances, shifted so that a row's best is 0."""
        a, b = (2 * points @ means.T - (means**2).sum(axis=1) for means in (self.a, self.b))
        scores = a[:, :, None] + b[:, None, :] - 2 * self.a @ self.b.T
        return scores - scores.max(axis=(1, 2), keepdims=True)


def _score_fold(
    training: TrainingSet,
    kernels: Sequence[KernelScorer],
    matrices: list[np.ndarray],
    rows: np.ndarray,
    is_tested: np.ndarray,
    rng: np.random.RandomState,
) -> Iterator[Scored]:
    """Score the tested rows from the other rows; then each pair's, without that pair."""
    sizes, pairs = (training.sizes[0], training.sizes[1]), training.targets[2][rows]
    train, test = np.flatnonzero(~is_tested), np.flatnonzero(is_tested & (pairs != UNKNOWN))
    codes, points = training.codes[rows], kernels[-1].landmarks[rows]
    if not (len(train) and len(test)):
        return
    penalties = (penalty for kernel in kernels for penalty in kernel.penalties)
    fits = []
    for number, (matrix, penalty) in enumerate(zip(matrices, penalties, strict=True)):
        task = number % 3
        noise = penalty / np.maximum(training.task_weights(task)[rows[train]], 1e-6)
        inverse = _invert(matrix[np.ix_(train, train)] + np.diag(noise))
        dual = inverse @ one_hot(training.targets[task][rows[train]], training.sizes[task])
        between = matrix[np.ix_(test, train)]
        fits.append((inverse, dual, between @ dual, between @ inverse))

    for removed in [None, *rng.permutation(np.unique(pairs[test]))[:MAX_REMOVED_PAIRS]]:
        gone, kept = np.flatnonzero(pairs[train] == removed), train[pairs[train] != removed]
        counts = count_pairs(codes[kept], sizes)
        # A row whose class is missing from training too says nothing about new pairs.
        findable = counts[codes[test, 0]].any(axis=1) & counts.T[codes[test, 1]].any(axis=1)
        own = np.flatnonzero(findable if removed is None else findable & (pairs[test] == removed))
        if len(own) and (removed is None or len(gone)):
            # Removing rows from a kernel ridge model needs only their block of the inverse.
            scores = [
                predicted[own]
                - influence[np.ix_(own, gone)]
                @ np.linalg.solve(inverse[np.ix_(gone, gone)], dual[gone])
                for inverse, dual, predicted, influence in fits
            ]
            additive = AdditiveMeans(points[kept], codes[kept], sizes).scores(points[test[own]])
            yield rows[test[own]], counts, scores, additive


def _invert(matrix: np.ndarray) -> np.ndarray:
    upper = linalg.lapack.dpotri(linalg.cholesky(matrix, check_finite=False))[0]
    return upper + np.triu(upper, 1).T
