"""The probability of combinations that training never showed.

Where few held-out rows have such a combination, the combiner cannot learn what one looks like. So
a second blend is fitted on held-out rows twice: as they are, and with their own combination
removed from training too. It decides how likely each unseen combination is. The rest of the
probability is shared among the seen ones as before.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg
from scipy.special import logit

from dsml.joint import additive
from dsml.joint.blend import Blend, Evidence, weighted_sum
from dsml.joint.combiner import Term, WeightPrior, fit_weights
from dsml.joint.kernel import SCORE_SCALE, KernelScorer, sample_rows
from dsml.joint.stacking import Stack
from dsml.joint.terms import label_terms, scorer_terms
from dsml.joint.training_set import TrainingSet
from dsml.labels import UNKNOWN, one_hot
from dsml.partial import count_classes
from dsml.prediction import Combinations, Prediction

# By default, the model expects at most this share of new combinations.
DEFAULT_SHARE = 0.03
# If expecting more costs the held-out rows little, it goes up to this share.
MAX_DEFAULT_SHARE = 0.12
# Held-out rows of seen combinations may lose the square of the share, or this if it is more.
MIN_LOSS = 0.004
# The trials invert a kernel matrix of this many rows. The blend has few weights to fit.
MAX_ROWS = 1500
MAX_REMOVALS = 300
# Removing n rows takes about n³ steps.
MAX_STEPS = 4e9
# Each trial fits the additive means anew, which takes classes³ steps.
MAX_ADDITIVE_CLASSES = 128
BONUS_PRIOR = WeightPrior(0.0, precision=1 / 16, lowest=None)
FIXED_PRIOR = WeightPrior(1.0, precision=1e4)

# Some rows to score, and all the rows to leave out of training meanwhile.
Trial = tuple[np.ndarray, np.ndarray]


@dataclass
class AdditiveMeans:
    """The scores of `additive`, on the points of the kernel at the place `scorer`."""

    scorer: int
    slopes: np.ndarray
    bias: np.ndarray

    def evidence(self, points: np.ndarray, combinations: Combinations) -> Evidence:
        scores = np.hsplit(points @ self.slopes + self.bias, np.cumsum(combinations.sizes)[:-1])
        return [*scores, np.zeros(len(combinations.listed))]


@dataclass
class NewPairModel:
    """`blend` is calibrated for data in which half of the rows have a new combination."""

    blend: Blend
    seen: np.ndarray  # a mask of the listed combinations
    log_odds: float  # what is added to the logits of the unseen combinations
    means: AdditiveMeans | None

    def adjust(self, usual: Prediction, sources: Sequence[Evidence | None]) -> Prediction:
        """Give the unseen combinations their share of the `usual` prediction.

        `sources` are the prototypes, the scorers' `linear_evidence`, and then `means`.
        """
        own = self.blend.distribution(sources, usual.combinations, len(usual))
        odds = np.exp(self.log_odds)
        scale = (own.listed @ self.seen) / (usual.listed @ self.seen)
        listed = np.where(self.seen, usual.listed * scale[:, None], own.listed * odds)
        return Prediction.from_odds(usual.combinations, listed, own.plain, own.rest * odds)


def linear_evidence(scores: Sequence[np.ndarray], combinations: Combinations) -> Evidence:
    """Return a kernel's scores for the sets alone.

    A new combination splits each set's score between two classes. Their logarithm, or the seen
    combinations' own scores, would count that against it.
    """
    by_set = [SCORE_SCALE * own for own in scores[: len(combinations.sizes)]]
    return [*by_set, np.zeros(len(combinations.listed))]


def fit_new_pair_model(
    stack: Stack,
    combinations: Combinations,
    given: Callable[[np.ndarray], list[Term]],
    share: float | None,
    penalty: float | None,
) -> NewPairModel | None:
    """Return None if there is nothing to adjust. `given` is the prototypes' term on some rows.

    `share` and `penalty` are the classifier's `new_pairs` and `unseen_penalty`.
    """
    training = stack.training
    seen = stack.counts > 0
    n_seen = int((seen & combinations.listed_is_allowed).sum())
    n_unseen = combinations.n_allowed - n_seen
    kernels = [scorer for scorer in stack.scorers if isinstance(scorer, KernelScorer)]
    is_default = share is None and penalty is None
    if not (kernels and n_seen and n_unseen):
        return None
    plausible = _plausible_share(n_seen / combinations.n_allowed)
    expected = min(plausible, DEFAULT_SHARE) if share is None else share
    if is_default and _held_out_share(stack) >= expected:
        return None
    sample = sample_rows(training, min(MAX_ROWS, stack.max_rank), stack.rng)
    usual, removals = _trials(training, sample, stack.rng)
    if not usual or (is_default and not removals):
        return None

    trials = usual + removals
    rows = sample[np.concatenate([scored for scored, _ in trials])]
    counts = _counts_without(training.places[sample], len(seen), trials)
    is_new = counts[np.arange(len(rows)), training.places[rows]] == 0
    scores = (_scores(kernel, training, sample, trials) for kernel in kernels)
    sources = [linear_evidence(own, combinations) for own in scores]
    means = None
    if sum(sizes := combinations.sizes) <= MAX_ADDITIVE_CLASSES:
        points, codes = kernels[-1].landmarks, training.codes
        by_set = additive.held_out_scores(points[sample], codes[sample], sizes, trials)
        sources.append([*by_set, np.zeros(len(seen))])
        place = stack.scorers.index(kernels[-1])
        means = AdditiveMeans(place, *additive.fit_scores(points, codes, sizes))
    terms = [*given(rows), *scorer_terms(sources, training)]
    blend = _fit_blend(terms, stack, rows, counts, is_new, combinations)

    if penalty is not None:
        log_odds = np.log(n_unseen / n_seen) - penalty
    else:
        at_even_odds = NewPairModel(blend, seen, 0.0, means)
        evidence = [term.evidence for term in terms]
        held_out = at_even_odds.adjust(stack.held_out_prediction(rows, combinations), evidence)
        margins = _margins(held_out, seen, training.places[rows])[~is_new]
        log_odds = _affordable_log_odds(expected, margins)
        if share is None:
            # At these log-odds, the held-out rows lose `MIN_LOSS`.
            cheap = np.quantile(np.append(margins, np.inf), MIN_LOSS, method="lower")
            log_odds = max(log_odds, min(logit(plausible), cheap))

    is_used = [True] * len(stack.given) + [scorer in kernels for scorer in stack.scorers]
    is_used += [True] * bool(means)
    weights = np.zeros((len(is_used), training.n_sets + 1))
    weights[is_used] = blend.weights
    return NewPairModel(Blend(weights, blend.offsets), seen, float(log_odds), means)


def _plausible_share(filled: float) -> float:
    """Return the share of new combinations to expect, if training shows `filled` of all allowed.

    If it shows most, the others are probably missing by chance. If it shows few, the others
    probably do not exist. Expecting them would then turn unfamiliar items into wrong answers.
    """
    return MAX_DEFAULT_SHARE * filled**2


def _affordable_log_odds(share: float, margins: np.ndarray) -> float:
    """Lower the share's log-odds until the held-out rows lose no more than is allowed.

    On weak features, the calibrated odds trade many right answers for hardly more new ones.
    """
    allowed = max(share**2, MIN_LOSS) * len(margins)
    # One standard error more, so that two unlucky rows among few do not decide.
    n_lost = min(int(np.ceil(allowed + allowed**0.5)), len(margins))
    return float(min(logit(share), np.sort(np.append(margins, np.inf))[n_lost]))


def _held_out_share(stack: Stack) -> float:
    """Return the share of the held-out rows whose combination no other group has."""
    training = stack.training
    complete = np.flatnonzero((training.held_out_codes() != UNKNOWN).all(axis=1))
    places = training.places[training.held_out_rows[complete]]
    is_new = (places == UNKNOWN) | (stack.counts_without_group[complete, places] == 0)
    return float(is_new.sum() / max(len(is_new), 1))


def _trials(
    training: TrainingSet, sample: np.ndarray, rng: np.random.RandomState
) -> tuple[list[Trial], list[Trial]]:
    """Return trials that leave out a group, and trials that leave out a combination as well.

    Their rows are positions in `sample`.
    """
    codes = training.codes[sample]
    places = training.places[sample]
    groups = training.groups[sample]
    is_tested = np.isin(sample, training.held_out_rows) & (places != UNKNOWN)
    n_in_class = np.column_stack([(own[:, None] == own).sum(axis=1) for own in codes.T])

    def findable(scored: np.ndarray, gone: np.ndarray) -> np.ndarray:
        # A row whose class is missing from training too says nothing about new combinations.
        n_gone = (codes[scored, None] == codes[gone]).sum(axis=1)
        return scored[(n_gone < n_in_class[scored]).all(axis=1)]

    usual = []
    # The groups that lie within one combination all need the same rows removed.
    by_removal: dict[bytes, Trial] = {}
    for group in np.unique(groups[is_tested]):
        members = np.flatnonzero(groups == group)
        usual.append((findable(members[is_tested[members]], members), members))
        for place in np.unique(places[usual[-1][0]]):
            gone = np.flatnonzero((groups == group) | (places == place))
            earlier, _ = by_removal.get(gone.tobytes(), (gone[:0], gone))
            scored = findable(members[places[members] == place], gone)
            by_removal[gone.tobytes()] = np.append(earlier, scored), gone

    removals = [trial for trial in by_removal.values() if len(trial[0])]
    removals = [removals[index] for index in rng.permutation(len(removals))[:MAX_REMOVALS]]
    steps = np.cumsum([float(len(gone)) ** 3 for _, gone in removals])
    removals = removals[: np.searchsorted(steps, MAX_STEPS) + 1]
    return [trial for trial in usual if len(trial[0])], removals


def _counts_without(places: np.ndarray, n_listed: int, trials: list[Trial]) -> np.ndarray:
    """Return, for each scored row, how often each listed combination is left in training."""
    gone = [count_classes(places[rows], n_listed) for _, rows in trials]
    repeats = [len(scored) for scored, _ in trials]
    return count_classes(places, n_listed) - np.repeat(gone, repeats, axis=0)


def _scores(
    kernel: KernelScorer, training: TrainingSet, sample: np.ndarray, trials: list[Trial]
) -> list[np.ndarray]:
    """Return the kernel's scores of the trials' rows, for each set."""
    scores = []
    for task, penalty in enumerate(kernel.penalties[: training.n_sets]):
        matrix = kernel.training_kernel(task, sample)(slice(None), slice(None))
        noise = penalty / np.maximum(training.task_weights(task)[sample], 1e-6)
        inverse = _invert(matrix + np.diag(noise))
        targets = one_hot(training.targets[task][sample], training.sizes[task])
        dual = inverse @ targets
        # Leaving rows out of a kernel ridge model needs only their block of the inverse.
        parts = []
        for scored, gone in trials:
            residuals = np.linalg.solve(inverse[gone[:, None], gone], dual[gone])
            parts.append(targets[scored] - residuals[np.searchsorted(gone, scored)])
        scores.append(np.vstack(parts))
    return scores


def _invert(matrix: np.ndarray) -> np.ndarray:
    upper = linalg.lapack.dpotri(linalg.cholesky(matrix, check_finite=False))[0]
    return upper + np.triu(upper, 1).T


def _fit_blend(
    terms: list[Term],
    stack: Stack,
    rows: np.ndarray,
    counts: np.ndarray,
    is_new: np.ndarray,
    combinations: Combinations,
) -> Blend:
    """`counts` says for each of `rows` how often each listed combination was trained on."""
    training = stack.training
    nothing = list(map(np.zeros, combinations.sizes))

    def constant_terms(counts: np.ndarray) -> list[Term]:
        frequency, weighting = label_terms(training, counts, BONUS_PRIOR)
        # A removal makes its classes rarer, as hiding does. Their usual frequency would mislead.
        frequency.evidence[:-1] = nothing
        # The chance of a new combination is shared among all unseen ones, and a removal adds one.
        seen = counts > 0
        n_seen = (seen & combinations.listed_is_allowed).sum(axis=-1, keepdims=True)
        sharing = [*nothing, np.log((combinations.n_allowed - n_seen).clip(1)) * seen]
        return [frequency, weighting, Term(sharing, [FIXED_PRIOR] * len(nothing), FIXED_PRIOR)]

    # Both kinds of row get the same total weight. Most rows occur twice, so they count half.
    row_weights = training.weights[rows] * len(rows) / 4 / np.bincount(is_new)[1 * is_new]
    all_terms = terms + constant_terms(counts)
    weights = fit_weights(all_terms, combinations.listed, training.codes[rows], row_weights)[0]
    constants = [term.evidence for term in constant_terms(stack.counts)]
    return Blend(weights[: len(terms)], weighted_sum(constants, weights[len(terms) :]))


def _margins(prediction: Prediction, seen: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return how far each row's own combination leads the unseen ones, if it leads the seen."""
    best_unseen = replace(prediction, listed=prediction.listed * ~seen).top_k(1)[1][:, 0]
    of_seen = prediction.listed * seen
    with np.errstate(divide="ignore"):
        leads = np.log(of_seen.max(axis=1)) - np.log(best_unseen)
    return np.where(of_seen.argmax(axis=1) == places, leads, np.inf)
