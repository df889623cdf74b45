"""The log-linear model that weighs all evidence for each pair."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from dsml.joint.problem import Scorer

PAIR_SMOOTHING = 0.5
# How hard the weights are drawn to their starting values; it matters only with few rows.
SHRINKAGE = 1.0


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


def frequency_term(counts: np.ndarray) -> np.ndarray:
    return np.log(counts + PAIR_SMOOTHING)


def pair_logits(terms: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return rows × flattened pairs."""
    logits = np.zeros(np.broadcast_shapes(*(term.shape for term in terms)))
    for weight, term in zip(weights, terms, strict=True):
        logits += weight * term
    return logits.reshape(len(logits), -1)


def fit_weights(terms: Sequence[np.ndarray], true_pairs: np.ndarray) -> np.ndarray:
    """Maximise the likelihood of the true pairs. The last term is the pair's frequency."""
    n_scorers = (len(terms) - 1) // 3
    start = np.append(np.full(len(terms) - 1, 0.5 / n_scorers), 0)
    rows = np.arange(len(true_pairs))

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_probabilities = log_softmax(pair_logits(terms, weights), axis=1)
        excess = np.exp(log_probabilities)
        excess[rows, true_pairs] -= 1
        grid = excess.reshape(terms[-1].shape)
        gradient = np.array([(grid * term).sum() for term in terms])
        drift = weights - start
        loss = SHRINKAGE * drift @ drift / 2 - log_probabilities[rows, true_pairs].sum()
        return loss, gradient + SHRINKAGE * drift

    # Evidence may be ignored but never reversed; only the frequency may count against a pair.
    bounds = [(0.0, None)] * (len(terms) - 1) + [(None, None)]
    return minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds).x
