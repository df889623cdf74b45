"""Training the scorers, and weighting them by how well they predict held-out rows."""

from typing import Any

import numpy as np

from dsml.joint import combiner
from dsml.joint.estimators import EstimatorScorer
from dsml.joint.kernel import kernel_scorers
from dsml.joint.training_set import Scorer, TrainingSet
from dsml.joint.trees import MAX_CELLS_WITHOUT_TRIAL, TreeScorer, tree_columns
from dsml.joint.views import learn_view_weights
from dsml.joint.weighting import log_class_weights
from dsml.partial import count_pairs

# Trial trees must lower the held-out log loss by this many standard errors. Useless ones gain
# about one, because their weights are fitted on the same rows.
TRIAL_STANDARD_ERRORS = 2.0


class Stack:
    """The scorers during training, with their terms on the held-out rows."""

    def __init__(
        self, training: TrainingSet, widths: list[int], max_rank: int, rng: np.random.RandomState
    ) -> None:
        self.training, self.widths, self.max_rank, self.rng = training, widths, max_rank, rng
        self.scorers: list[Scorer] = []
        self.terms: list[np.ndarray] = []
        self.given_terms: list[np.ndarray] = []
        self.given_priors: list[combiner.WeightPrior] = []
        self.view_weights: np.ndarray | None = None
        self._fitted: tuple[np.ndarray, np.ndarray] | None = None
        codes, sizes = training.codes, (training.sizes[0], training.sizes[1])
        counts = count_pairs(codes, sizes)
        self.seen_pairs = np.flatnonzero(counts)
        # A held-out row must not count towards the frequency of its own pair.
        self.counts_without_group = np.repeat(
            [counts - count_pairs(codes[rows], sizes) for rows in training.held_out],
            [len(rows) for rows in training.held_out],
            axis=0,
        )

    def add_defaults(self) -> None:
        """Add the kernels, and the trees where they are worth their time."""
        self._add_kernels()
        columns = tree_columns(self.training, self.widths)
        if self.training.X.size <= MAX_CELLS_WITHOUT_TRIAL or self._trial_trees_help(columns):
            self._add_trees(columns)

    def add(self, entry: Any) -> None:
        """Train the scorers that an entry of `JointClassifier.estimators` stands for."""
        if not isinstance(entry, str):
            self._add(EstimatorScorer(entry))
        elif entry == "trees":
            self._add_trees(None)
        else:
            self._add_kernels()

    def add_prototypes(self, terms: list[np.ndarray], weights_alone: np.ndarray) -> None:
        """Add the prototypes' terms for the held-out rows."""
        self.given_terms = terms
        self.given_priors = [combiner.prototype_prior(weight) for weight in weights_alone]

    def combine(self) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        """Return `weights_`, `unseen_penalty_`, `pair_offsets_` and the prototypes' weights."""
        given, weights = np.split(self._current_fit()[0], [len(self.given_terms)])
        offsets = combiner.pair_logits(self._class_weight_terms(), weights[-2:])[0]
        return weights[:-3], float(weights[-3]), offsets, given

    def _add_kernels(self) -> None:
        if len(self.widths) > 1:
            self.view_weights = learn_view_weights(self.training, self.widths)
        self._add(*kernel_scorers(self.training.X, self.max_rank, self.widths, self.view_weights))

    def _add_trees(self, columns: np.ndarray | None) -> None:
        self._add(TreeScorer("best", columns), TreeScorer("random", columns))

    def _add(self, *scorers: Scorer) -> None:
        for scorer in scorers:
            self.terms += self._train(scorer)
        self.scorers += scorers
        self._fitted = None

    def _current_fit(self) -> tuple[np.ndarray, np.ndarray]:
        self._fitted = self._fitted or self._fit_weights(self.terms)
        return self._fitted

    def _train(self, scorer: Scorer) -> list[np.ndarray]:
        scores = scorer.fit(self.training, self.rng)
        unseen = self.counts_without_group == 0
        return combiner.evidence_terms(scorer, scores, self.seen_pairs, unseen)

    def _class_weight_terms(self) -> list[np.ndarray]:
        """Return how far the row weights move each class's log prior, for A and for B.

        Row weights barely change a flexible scorer, so these terms shift the class priors
        directly. Without row weights they are zero.
        """
        targets, sizes, weights = self.training.targets, self.training.sizes, self.training.weights
        a, b = (log_class_weights(targets[task], sizes[task], weights) for task in (0, 1))
        return [a[None, :, None], b[None, None, :]]

    def _fit_weights(self, evidence: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        frequency = combiner.frequency_terms(self.counts_without_group)
        priors = [
            *self.given_priors,
            *combiner.evidence_priors(len(evidence), len(self.training.held_out_rows)),
            combiner.FREQUENCY_PRIOR,
            combiner.UNSEEN_PRIOR,
            *[combiner.CLASS_WEIGHT_PRIOR] * 2,
        ]
        rows = self.training.held_out_rows
        terms = [*self.given_terms, *evidence, *frequency, *self._class_weight_terms()]
        codes, row_weights = self.training.held_out_codes(), self.training.weights[rows]
        return combiner.fit_weights(terms, priors, codes, row_weights)

    def _trial_trees_help(self, columns: np.ndarray) -> bool:
        trial = self._train(TreeScorer("best", columns, trial=True))
        gains = self._current_fit()[1] - self._fit_weights(self.terms + trial)[1]
        return bool(gains.mean() > TRIAL_STANDARD_ERRORS * gains.std() / len(gains) ** 0.5)
