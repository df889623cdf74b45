"""The log-linear model that combines the scorers into one probability per pair.

A term is an array that broadcasts to rows × A × B. A pair's logit is a weighted sum of the terms.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from dsml.joint.training_set import Scorer
from dsml.partial import UNKNOWN

PAIR_SMOOTHING = 0.5
FEW_ROWS = 20


@dataclass(frozen=True)
class WeightPrior:
    """A Gaussian prior on a term's weight, with a lower bound. It matters only with few rows."""

    mean: float
    precision: float = 1.0
    lowest: float | None = 0.0


# Evidence may be ignored but never reversed. Only the frequency may get a negative weight.
FREQUENCY_PRIOR = WeightPrior(0.0, lowest=None)
# The penalty on unseen pairs is in log-odds, so it may be several times as large as a weight.
UNSEEN_PRIOR = WeightPrior(0.0, precision=1 / 16)
CLASS_WEIGHT_PRIOR = WeightPrior(1.0)


def evidence_priors(n_terms: int, n_rows: int) -> list[WeightPrior]:
    """A handful of held-out rows cannot show that a scorer is useless, so it keeps a weight."""
    mean = 1.5 / n_terms
    return [WeightPrior(mean, lowest=mean * max(0.0, 1 - n_rows / FEW_ROWS))] * n_terms


def prototype_prior(weight_alone: float) -> WeightPrior:
    """Beside other scorers, which know much the same, prototypes should count less than alone."""
    return WeightPrior(0.75 * weight_alone, precision=4.0)


def evidence_terms(
    scorer: Scorer, scores: Sequence[np.ndarray], seen_pairs: np.ndarray, unseen: np.ndarray
) -> list[np.ndarray]:
    """Return three terms: a scorer's evidence about A, about B and about the pair."""
    a, b = scores[0][:, :, None], scores[1][:, None, :]
    grid = _pair_scores(a, b, scores[2], seen_pairs, unseen)
    return [scorer.evidence(term) for term in (a, b, grid)]


def _pair_scores(
    a: np.ndarray, b: np.ndarray, of_seen: np.ndarray, seen_pairs: np.ndarray, unseen: np.ndarray
) -> np.ndarray:
    pairs = np.zeros((len(a), a.shape[1] * b.shape[2]))
    pairs[:, seen_pairs] = of_seen
    # A pair that was never trained on has no score of its own, so it gets the product of its two
    # labels' scores. The seen pairs' scores are scaled down to the probability that remains.
    implied = a.clip(0, 1) * b.clip(0, 1) * unseen
    remaining = (1 - implied.sum(axis=(1, 2), keepdims=True)).clip(0)
    return np.where(unseen, implied, remaining * pairs.reshape(implied.shape))


def frequency_terms(counts: np.ndarray) -> list[np.ndarray]:
    """Return two terms: a seen pair's relative log frequency, and -1 for a pair never seen.

    Each needs its own weight. The scorers already favour common pairs, so the first weight is
    often negative, and a shared negative weight would favour the pairs that never occur.
    """
    seen = counts > 0
    return [relative_log_frequency(counts) * seen, seen - 1.0]


def relative_log_frequency(counts: np.ndarray) -> np.ndarray:
    """Return log counts minus their mean over the seen pairs. The last two axes are A and B."""
    logs, seen = np.log(counts + PAIR_SMOOTHING), counts > 0
    total, n_seen = (part.sum(axis=(-2, -1), keepdims=True) for part in (logs * seen, seen))
    return logs - total / np.maximum(n_seen, 1)


def pair_logits(terms: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the terms, as rows × A × B."""
    return _StackedTerms(terms).weighted_sum(weights)


class _StackedTerms:
    """Terms stacked by shape, so that a sum over large ones needs no temporary for each."""

    def __init__(self, terms: Sequence[np.ndarray]) -> None:
        self.count = len(terms)
        self.shape = np.broadcast_shapes(*(term.shape for term in terms))
        self.stacks = []
        for shape in sorted({term.shape for term in terms}, key=lambda s: (-math.prod(s), s)):
            places = [place for place, term in enumerate(terms) if term.shape == shape]
            self.stacks.append((places, np.array([terms[place] for place in places], float)))

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        total, *others = (np.tensordot(weights[at], stack, 1) for at, stack in self.stacks)
        if total.shape != self.shape:
            total = np.broadcast_to(total, self.shape).copy()
        for part in others:
            total += part
        return total

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        """Turn a derivative by each cell of `weighted_sum` into one by each weight."""
        gradient = np.empty(self.count)
        for places, stack in self.stacks:
            summed = _sum_to_shape(slopes, stack.shape[1:])
            gradient[places] = stack.reshape(len(stack), -1) @ summed.ravel()
        return gradient


def fit_weights(
    terms: Sequence[np.ndarray],
    priors: Sequence[WeightPrior],
    codes: np.ndarray,
    row_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the terms' weights that make the labels likeliest, and each row's log loss.

    The likelihood of a row with one unknown label is summed over that label's classes.
    """
    means, precisions = np.array([(prior.mean, prior.precision) for prior in priors]).T
    stacked = _StackedTerms(terms)
    fits_a, fits_b = (
        (codes[:, [index]] == np.arange(stacked.shape[index + 1])) | (codes[:, [index]] == UNKNOWN)
        for index in (0, 1)
    )
    # The cells of rows × A × B that agree with their row's known labels, in row order.
    cells = np.nonzero(fits_a[:, :, None] & fits_b[:, None, :])
    rows, row_starts = cells[0], np.searchsorted(cells[0], np.arange(len(codes)))

    def losses_and_slopes(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's loss, and its derivative by each of the row's logits."""
        logits = stacked.weighted_sum(weights)
        logits -= logits.max(axis=(1, 2), keepdims=True)
        true_logits = logits[cells]
        log_true = np.logaddexp.reduceat(true_logits, row_starts)
        slopes = np.exp(logits, out=logits)
        totals = slopes.sum(axis=(1, 2))
        slopes *= (row_weights / totals)[:, None, None]
        slopes[cells] -= row_weights[rows] * np.exp(true_logits - log_true[rows])
        return row_weights * (np.log(totals) - log_true), slopes

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, slopes = losses_and_slopes(weights)
        gradient, drift = stacked.gradient(slopes), weights - means
        return losses.sum() + precisions * drift @ drift / 2, gradient + precisions * drift

    bounds = [(prior.lowest, None) for prior in priors]
    options = {"ftol": 1e-7}
    best = minimize(objective, means, method="L-BFGS-B", jac=True, bounds=bounds, options=options).x
    return best, losses_and_slopes(best)[0]


def _sum_to_shape(grid: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Undo broadcasting: sum `grid` over the axes that have length 1 in `shape`."""
    axes = tuple(axis for axis, length in enumerate(shape) if length == 1)
    return grid.sum(axis=axes, keepdims=True) if axes else grid
