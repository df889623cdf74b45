"""The log-linear model that weighs all evidence for each pair."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from dsml.joint.training_set import Scorer

PAIR_SMOOTHING = 0.5
# How hard the weights are drawn to their starting values; it matters only with few rows.
SHRINKAGE = 1.0
# The penalty of unseen pairs is in log-odds, and so several times as large as a weight.
PENALTY_SHRINKAGE = SHRINKAGE / 16


def evidence_terms(
    scorer: Scorer, scores: Sequence[np.ndarray], seen_pairs: np.ndarray, unseen: np.ndarray
) -> list[np.ndarray]:
    """A scorer's evidence from A, from B and from pairs, broadcastable to rows × A × B."""
    a, b = scores[0][:, :, None], scores[1][:, None, :]
    pairs = np.zeros((len(a), a.shape[1] * b.shape[2]))
    pairs[:, seen_pairs] = scores[2]
    # A pair that was never trained on has no score of its own. It gets what the two sets imply,
    # and the seen pairs, among which the scorer had to choose, share what is left.
    implied = a.clip(0, 1) * b.clip(0, 1) * unseen
    left = (1 - implied.sum(axis=(1, 2), keepdims=True)).clip(0)
    grid = np.where(unseen, implied, left * pairs.reshape(implied.shape))
    return [scorer.evidence(term) for term in (a, b, grid)]


def frequency_terms(counts: np.ndarray) -> list[np.ndarray]:
    """How much commoner than usual a seen pair is, and -1 for a pair that was never seen.

    Each needs its own weight. Every scorer already favours common pairs, so the first often has
    to be negative, and that must not favour the pairs that do not occur.
    """
    seen = counts > 0
    return [relative_log_frequency(counts) * seen, seen - 1.0]


def relative_log_frequency(counts: np.ndarray) -> np.ndarray:
    """Against the mean over the pairs that were seen; the last two axes are A and B."""
    logs, seen = np.log(counts + PAIR_SMOOTHING), counts > 0
    total, n_seen = (part.sum(axis=(-2, -1), keepdims=True) for part in (logs * seen, seen))
    return logs - total / np.maximum(n_seen, 1)


def pair_logits(terms: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return rows × flattened pairs."""
    logits = np.zeros(np.broadcast_shapes(*(term.shape for term in terms)))
    for weight, term in zip(weights, terms, strict=True):
        logits += weight * term
    return logits.reshape(len(logits), -1)


def fit_weights(terms: Sequence[np.ndarray], true_pairs: np.ndarray) -> np.ndarray:
    """Maximise the likelihood of the true pairs. The last two are the `frequency_terms`."""
    n_evidence = len(terms) - 2
    start = np.append(np.full(n_evidence, 1.5 / n_evidence), [0, 0])
    shrinkage = np.append(np.full(n_evidence + 1, SHRINKAGE), PENALTY_SHRINKAGE)
    rows = np.arange(len(true_pairs))

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(pair_logits(terms, weights), axis=1)
        excess = np.exp(log_probabilities)
        excess[rows, true_pairs] -= 1
        grid = excess.reshape(terms[-1].shape)
        gradient = np.array([(grid * term).sum() for term in terms])
        drift = weights - start
        loss = shrinkage * drift @ drift / 2 - log_probabilities[rows, true_pairs].sum()
        return loss, gradient + shrinkage * drift

    # Evidence may be ignored but never reversed; only the frequency may count against a pair.
    bounds = [(0.0, None)] * n_evidence + [(None, None), (0.0, None)]
    return minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds).x
