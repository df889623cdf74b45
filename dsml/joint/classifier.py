"""The joint classifier."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from dsml.base import FLOATS, DualLabelClassifier, check_choice, check_count, check_number
from dsml.geometry import row_blocks
from dsml.groups import number_by_appearance
from dsml.joint.fitting import Fit, Options
from dsml.joint.grid_model import upgraded_state
from dsml.joint.kernel import KernelScorer
from dsml.joint.weighting import (
    check_class_weight,
    check_sample_weight,
    merge_copies,
    weigh_classes,
)
from dsml.labels import UNKNOWN, codes_of, is_missing, label_columns
from dsml.partial import count_classes, encode_partial_labels, number_combinations
from dsml.prediction import Prediction

SCORER_NAMES = ("kernel", "trees")


class JointClassifier(DualLabelClassifier):
    """Give every combination of labels a calibrated probability, with no scaling and no tuning.

    There may be 1 to 20 label sets. Several scorers each rate the classes of every set, and the
    combinations that training shows. A log-linear model, fitted on rows that the scorers were not
    trained on, combines their ratings with the labels' frequencies. In the names below, a pair is
    a combination of any length.

    Parameters
    ----------
    estimators : list, default=None
        The scorers: scikit-learn classifiers, or the names "kernel" and "trees". By default the
        kernel, and on small tables also the trees.
    forbidden_pairs : list of tuples, default=None
        Combinations that get probability zero. Each has an entry per set, and None stands for any
        class.
    max_rank : int, default=3000
        The kernel chooses its penalty on at most this many rows, and one regression takes at most 8
        times as many. On more rows, several regressions are averaged. Lower it to save time.
    random_state : int, RandomState or None, default=None
        Seeds the choice of held-out rows, the scorers, and `estimators` that have no seed.
    unseen_penalty : float, default=None
        The log-odds that a pair loses for not occurring in training. It replaces `new_pairs`.
    class_weight : "balanced", dict, list of dict or None, default=None
        With "balanced", all classes of a set count the same, however rare. The probabilities then
        describe data in which the classes are equally common. A dict for each set maps classes to
        their weights, which are 1 otherwise.
    views : list of int, default=None
        The widths of consecutive runs of columns, such as a network's layers or a table of extra
        columns. They must sum to the number of features. The kernel learns how much each view
        counts for each set.
    new_pairs : float, default=None
        The share of future rows that you expect to have a pair which training lacks, from 0 to
        below 1. The model is then calibrated for that, by holding out whole pairs. By default
        it is small, and grows with the share of possible pairs that training shows.
    prototypes : dict, default=None
        A vector for each pair (a, b), such as an image-text encoder's embedding of its name. The
        product with a row of length 1 is a logit for that pair, and one more scorer. A key may
        leave sets out with None, as in ("Audi", None, None); all classes of the sets that it names
        then need such a key. The classes named here need no training row, and `X` may be empty.
    prototype_columns : (start, stop), default=None
        The columns of `X` that the prototypes are compared to. By default, all.

    Attributes
    ----------
    classes_ : list of ndarray
        The classes of each set. If `y` had the shape (n,), this is one array.
    combinations_ : ndarray of shape (n_combinations, n_sets)
        The combinations that occur in training, as positions in `classes_`.
    combination_counts_ : ndarray of shape (n_combinations,)
        The number of training rows that have each of them.
    weights_ : ndarray of shape ((n_sets + 1) * n_scorers + 1,)
        For each scorer, the weight of its scores for each set and for the combinations; last, the
        weight of a combination's log frequency.
    view_weights_ : ndarray of shape (n_views, n_sets)
        Each view's share of the kernel's distance, for each set. Each column sums to 1. The
        shares are equal if the kernel is not among the scorers.
    prototype_weights_ : ndarray of shape (n_sets + 1,) or (0,)
        How much the prototypes count for each set, and for the combinations.
    unseen_penalty_ : float
        The penalty that was given, or that the held-out rows suggest.
    model_ : JointModel
        The scorers and their weights.
    accepts_partial_labels : bool
        True: `fit` accepts rows that have only some of their labels.

    Examples
    --------
    >>> from dsml import JointClassifier
    >>> X = [[size, shade] for size in (1, 2, 8, 9) for shade in (0.1, 0.2, 0.8, 0.9)]
    >>> y = [["big" if size > 5 else "small", "dark" if shade > 0.5 else "pale"]
    ...      for size, shade in X]
    >>> y[0][1] = None  # an unknown label
    >>> model = JointClassifier(random_state=0).fit(X, y)
    >>> model.predict([[8.5, 0.15]]).tolist()
    [['big', 'pale']]
    >>> model.predict_pair_proba([[8.5, 0.15]]).shape
    (1, 2, 2)
    """

    accepts_partial_labels = True
    needs_two_sets = False

    def __init__(
        self,
        estimators: Any = None,
        forbidden_pairs: Any = None,
        max_rank: int = 3000,
        random_state: Any = None,
        unseen_penalty: float | None = None,
        class_weight: str | None = None,
        views: Any = None,
        new_pairs: float | None = None,
        prototypes: Any = None,
        prototype_columns: Any = None,
    ) -> None:
        self.estimators = estimators
        self.forbidden_pairs = forbidden_pairs
        self.max_rank = max_rank
        self.random_state = random_state
        self.unseen_penalty = unseen_penalty
        self.class_weight = class_weight
        self.views = views
        self.new_pairs = new_pairs
        self.prototypes = prototypes
        self.prototype_columns = prototype_columns

    def check_params(self) -> None:
        """Raise ValueError for a bad constructor argument, without needing data."""
        check_count("max_rank", self.max_rank)
        check_class_weight(self.class_weight)
        if self.unseen_penalty is not None:
            check_number("unseen_penalty", self.unseen_penalty, least=-100, most=100)
        if self.estimators is not None:
            if not isinstance(self.estimators, list | tuple) or not self.estimators:
                raise ValueError("estimators must be a list with at least one entry.")
            for entry in self.estimators:
                if not hasattr(entry, "fit"):
                    check_choice("An entry of estimators, if no classifier,", entry, SCORER_NAMES)
        if self.new_pairs is not None:
            check_number("new_pairs", self.new_pairs, least=0, most=1)
            if self.new_pairs == 1:
                raise ValueError("new_pairs must be below 1.")
            if self.unseen_penalty is not None:
                raise ValueError("new_pairs replaces unseen_penalty. Give only one of them.")
            if "kernel" not in (self.estimators or ["kernel"]):
                raise ValueError('new_pairs needs "kernel" among the estimators.')
        if self.views is not None:
            if not isinstance(self.views, list | tuple | np.ndarray) or not len(self.views):
                raise ValueError(f"views must be a list of column counts; got {self.views!r}.")
            for width in self.views:
                check_count("Each entry of views", width)
        if self.prototypes is None and self.prototype_columns is not None:
            raise ValueError("prototype_columns has no effect without prototypes.")
        if self.prototypes is not None and not (
            isinstance(self.prototypes, Mapping) and self.prototypes
        ):
            raise ValueError("prototypes must be a dict from (a, b) pairs to vectors.")
        for name, patterns in self._patterns().items():
            for pattern in patterns:
                if isinstance(pattern, str) or not hasattr(pattern, "__len__"):
                    raise ValueError(f"{name} must hold tuples such as (a, b); got {pattern!r}.")
                if all(label is None for label in pattern):
                    raise ValueError(f"{name} holds {pattern!r}, which names no class.")

    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None
    ) -> "JointClassifier":
        """Train the scorers, and learn how much each of them counts.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples, n_sets) or (n_samples,)
            The labels. None or NaN in a table means that a label is unknown; the row's other
            labels are still used.
        groups : array-like of shape (n_samples,), default=None
            Rows with the same value, such as the clips of one speaker, are held out together.
            Identical rows always are.
        sample_weight : array-like of shape (n_samples,), default=None
            How much each row counts relative to the others. A row of weight zero is left out.

        Returns
        -------
        JointClassifier
            The fitted estimator.
        """
        has_groups = groups is not None
        X, codes, weights, groups = self._usable_rows(X, y, groups, sample_weight)
        self.combinations_, places = number_combinations(codes)
        self.combination_counts_ = count_classes(places, len(self.combinations_))
        self._kinds: np.ndarray | None = None
        if codes.shape[1] == 1 and len(X):
            # As in an ordinary classifier, a weight of two then equals a repeated row.
            rows, self._kinds = merge_copies(X, codes, groups if has_groups else None)
            X, codes, groups = X[rows], codes[rows], groups[rows]
            weights = np.bincount(self._kinds, weights)
        widths = self._view_widths()
        if len(X):
            weights = weigh_classes(self.class_weight, self._classes, codes, weights)
        weights /= weights.mean() if len(X) else 1
        options = Options(
            self.estimators,
            self._forbidden_codes(),
            self.max_rank,
            self.random_state,
            self.unseen_penalty,
            widths,
            self.new_pairs,
            self.prototypes,
            self.prototype_columns,
        )
        fit = Fit(X, codes, self._classes, weights, groups, options)
        self.model_: Any = fit.model
        self.weights_ = np.append(fit.model.scorer_weights, fit.frequency_weight)
        self.prototype_weights_ = fit.model.blend.weights[: bool(self.prototypes)].ravel()
        self.view_weights_ = fit.view_weights / fit.view_weights.sum(axis=0)
        self.unseen_penalty_ = fit.unseen_penalty
        return self

    @property
    def pair_counts_(self) -> np.ndarray:
        """For two sets, `combination_counts_` as an array of shape (n_classes_a, n_classes_b)."""
        if len(self._sizes) != 2:
            raise AttributeError("pair_counts_ needs two label sets. Use combination_counts_.")
        counts = np.zeros(self._sizes, int)
        counts[*self.combinations_.T] = self.combination_counts_
        return counts

    def predict_distribution(self, X: Any) -> Prediction:
        """Predict the probability of every combination of labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        dsml.prediction.Prediction
            The distribution. Its class codes are positions in `classes_`.
        """
        return self._distribution(self._features(X))

    def predict_pair_proba(self, X: Any) -> np.ndarray:
        """Return the probability of every pair, if there are two label sets.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_classes_a, n_classes_b)
            The probabilities, in the order of `classes_`. Those of one row sum to 1.
        """
        X = self._features(X)
        if len(self._sizes) != 2:
            raise ValueError("predict_pair_proba needs two label sets. Use predict_distribution.")
        return np.concatenate([block.grid() for block in self._blocks(X)])

    def predict_top_k(self, X: Any, k: int = 3) -> tuple[np.ndarray, np.ndarray]:
        """Return the likeliest combinations of each row, best first.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.
        k : int, default=3
            How many to return. There are fewer if fewer are allowed.

        Returns
        -------
        combinations : ndarray of shape (n_samples, k, n_sets)
            The labels.
        probabilities : ndarray of shape (n_samples, k)
            The probability of each combination.
        """
        check_count("k", k)
        blocks = (block.top_k(k) for block in self._blocks(self._features(X)))
        codes, probabilities = map(np.concatenate, zip(*blocks, strict=True))
        return self._labels(codes), probabilities

    def predict_proba_given(
        self, X: Any, *, a: Any = None, b: Any = None, known: Any = None
    ) -> Any:
        """Return the class probabilities when some of the labels are known.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.
        a, b : label or array-like of shape (n_samples,), default=None
            For two sets, in place of `known`: the label of the first or of the second set.
        known : array-like of shape (n_sets,) or (n_samples, n_sets), default=None
            The known labels, for all rows or for each, with None or NaN for the others.

        Returns
        -------
        list of ndarray, or ndarray of shape (n_samples, n_classes)
            The probabilities of each set's classes. With `a` or `b`, those of the other set only.
        """
        marginals = self._given(X, known, a, b).marginals()
        return marginals if known is not None else marginals[int(b is None)]

    def predict_given(
        self, X: Any, *, a: Any = None, b: Any = None, known: Any = None
    ) -> np.ndarray:
        """Predict the other labels when some are known.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features.
        a, b : label or array-like of shape (n_samples,), default=None
            For two sets, in place of `known`: the label of the first or of the second set.
        known : array-like of shape (n_sets,) or (n_samples, n_sets), default=None
            The known labels, for all rows or for each, with None or NaN for the others.

        Returns
        -------
        ndarray of shape (n_samples, n_sets) or (n_samples,)
            The likeliest combination that has the known labels. With `a` or `b`, the other set's
            label only.
        """
        codes = self._given(X, known, a, b).best()
        if known is not None:
            return self._labels(codes)
        other = int(b is None)
        return self.classes_[other][codes[:, other]]

    def similarities(self, row: Any, index: int) -> np.ndarray:
        """Return how alike one item and each training row are, as the kernels see them.

        Parameters
        ----------
        row : array-like of shape (n_features,)
            The features of one item.
        index : int
            The label set. Each may weigh the views in its own way.

        Returns
        -------
        ndarray of shape (n_training_rows,) or (0,)
            A value from 0 to 1 for each training row that had a label and a weight. It is empty if
            the model has no kernel.
        """
        check_is_fitted(self, "classes_")
        model = self.model_
        kernels = [scorer for scorer in model.scorers if isinstance(scorer, KernelScorer)]
        if not kernels:
            return np.zeros(0)
        rows = np.asarray(row, float)[None]
        clipped = (model.limits.transform(rows) if model.limits else rows)[0]
        found = np.mean([kernel.similarities(clipped, index) for kernel in kernels], axis=0)
        return found if self._kinds is None else found[self._kinds]

    def _given(self, X: Any, known: Any, a: Any, b: Any) -> Prediction:
        X = self._features(X)
        n_sets = len(self._sizes)
        if sum(own is not None for own in (known, a, b)) != 1:
            raise ValueError("Give the known labels as either a or b, or as known.")
        codes = np.full((len(X), n_sets), UNKNOWN)
        if known is None:
            if n_sets != 2:
                raise ValueError("a and b need two label sets. Give the labels as known.")
            index, labels = (0, a) if b is None else (1, b)
            labels = np.broadcast_to(np.asarray(labels, dtype=object), len(X))
            codes[:, index] = codes_of(self.classes_[index], labels)
        else:
            table = np.asarray(known, dtype=object)
            if table.shape not in ((n_sets,), codes.shape):
                raise ValueError(
                    f"known must have the shape ({n_sets},) or {codes.shape}; got {table.shape}."
                )
            for index, labels in enumerate(np.broadcast_to(table, codes.shape).T):
                rows = [row for row, label in enumerate(labels) if not is_missing(label)]
                codes[rows, index] = codes_of(self._classes[index], labels[rows])
        prediction = self._distribution(X).given(codes)
        if prediction.unrestricted.any():
            raise ValueError("Every pair with one of the given labels is forbidden.")
        return prediction

    def _usable_rows(
        self, X: Any, y: Any, groups: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Validate the input; return the features, codes, weights and groups of rows that count."""
        self.check_params()
        named = list(self.prototypes or ())
        X = validate_data(self, X, dtype=FLOATS, ensure_min_samples=int(not named))
        if len(X):
            self._check_sets(y)
        self._check_pattern_lengths(len(label_columns(y) if len(X) else named[0]))
        classes, codes = encode_partial_labels(y, named)
        check_consistent_length(X, codes)
        weights = check_sample_weight(sample_weight, len(X))
        groups = np.arange(len(X)) if groups is None else number_by_appearance(groups)
        if len(groups) != len(X):
            raise ValueError("groups must have one entry per row of X.")
        informs = (codes != UNKNOWN) & (weights > 0)[:, None]
        if not (named or informs.any(axis=0).all()):
            raise ValueError("Each label set needs a labelled row whose sample_weight is not zero.")
        self._set_classes(classes, y)
        usable = informs.any(axis=1)
        return X if usable.all() else X[usable], codes[usable], weights[usable], groups[usable]

    def _view_widths(self) -> list[int]:
        if self.views is None:
            return [self.n_features_in_]
        if sum(self.views) != self.n_features_in_:
            raise ValueError(
                f"views must sum to the {self.n_features_in_} columns of X, "
                f"but they sum to {sum(self.views)}."
            )
        return [int(width) for width in self.views]

    def _patterns(self) -> dict[str, Any]:
        """Return the tuples of labels that two of the arguments hold."""
        return {
            "forbidden_pairs": () if self.forbidden_pairs is None else self.forbidden_pairs,
            "prototypes": self.prototypes or (),
        }

    def _check_pattern_lengths(self, n_sets: int) -> None:
        for name, patterns in self._patterns().items():
            for pattern in patterns:
                if len(pattern) != n_sets:
                    raise ValueError(
                        f"{name} must hold tuples with an entry for each of the {n_sets} label "
                        f"sets; got {pattern!r}."
                    )

    def _forbidden_codes(self) -> list[list[int]]:
        positions = [
            {None: UNKNOWN} | {label: code for code, label in enumerate(known.tolist())}
            for known in self._classes
        ]
        patterns = []
        for pattern in self._patterns()["forbidden_pairs"]:
            try:
                patterns.append([own[label] for own, label in zip(positions, pattern, strict=True)])
            except KeyError:  # no error, because a rare label may be absent from one training fold
                message = f"The forbidden pair {tuple(pattern)} has a label not in y."
                warnings.warn(message, stacklevel=3)
        return patterns

    def _blocks(self, X: np.ndarray) -> Iterator[Prediction]:
        """Predict block by block, so that memory stays small."""
        width = max(8 * self.model_.width, X.shape[1])
        return (self.model_.distribution(X[rows]) for rows in row_blocks(len(X), width))

    def _distribution(self, X: np.ndarray) -> Prediction:
        return Prediction.concatenate(list(self._blocks(X)))

    def _predict_codes(self, X: np.ndarray) -> np.ndarray:
        return np.vstack([block.best() for block in self._blocks(X)])

    def _probabilities(self, X: np.ndarray) -> list[np.ndarray]:
        blocks = (block.marginals() for block in self._blocks(X))
        return [np.vstack(own) for own in zip(*blocks, strict=True)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Upgrade a model of an earlier release, also inside another estimator or a pickle."""
        super().__setstate__(upgraded_state(state) if "allowed_pairs_" in state else state)
