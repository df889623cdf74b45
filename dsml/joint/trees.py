"""The tree scorer: a forest per task, bagged over groups and scored out of bag."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dsml.geometry import row_blocks
from dsml.joint.training_set import NARROW_MAX_FEATURES, TrainingSet
from dsml.labels import UNKNOWN, one_hot
from dsml.learners import draw_seed

N_TREES = 100
TRIAL_TREES = 8
# A tree's time grows with rows × features, and its memory with rows × classes. On more cells than
# these, each tree gets a sample of the rows.
MAX_CELLS = 300_000
MAX_LEAF_CELLS = 1_000_000
# Above this many rows × features, full forests are grown only if a trial shows that they help.
MAX_CELLS_WITHOUT_TRIAL = 100_000
# The share of the groups that each tree is trained on.
BAG_SHARE = 0.7
# Shares of the votes far below this all count the same.
VOTE_FLOOR = 0.01
# Up to these sizes a regression tree is faster, since it skips scikit-learn's checks of labels.
SMALL_ROWS = 500
SMALL_CLASSES = 32

Tree: TypeAlias = DecisionTreeClassifier | DecisionTreeRegressor


def tree_columns(training: TrainingSet, widths: list[int]) -> np.ndarray:
    """Return the columns to grow trees on. In a large table, those of its narrow views, if any.

    So a few table columns beside a network's thousands are not lost among them.
    """
    is_narrow = np.repeat(np.array(widths) <= NARROW_MAX_FEATURES, widths)
    return np.flatnonzero(is_narrow | (training.X.size <= MAX_CELLS or not is_narrow.any()))


@dataclass
class Forest:
    """All nodes of all trees as plain arrays, so a saved model needs no compiled tree class."""

    roots: np.ndarray
    children: np.ndarray  # nodes × 2; a leaf points to itself
    feature: np.ndarray
    threshold: np.ndarray
    label: np.ndarray
    n_classes: int

    @classmethod
    def from_trees(cls, trees: Iterable[Tree], n_classes: int) -> "Forest":
        """A tree holds nodes × classes values, so each is let go before the next is asked for."""
        links, features, thresholds, labels = zip(*map(_plain_arrays, trees), strict=True)
        counts = list(map(len, links))
        roots = np.cumsum(counts) - counts
        children = np.vstack(links)
        own = np.arange(len(children))[:, None]
        children = np.where(children < 0, own, children + np.repeat(roots, counts)[:, None])
        return cls(
            roots,
            children.astype(np.int32),
            np.concatenate(features).clip(0).astype(np.int32),
            np.concatenate(thresholds),
            np.concatenate(labels).astype(np.int32),
            n_classes,
        )

    def votes(self, X: np.ndarray) -> np.ndarray:
        """Return the class that each tree gives each row, as rows × trees."""
        nodes = np.tile(self.roots, len(X))
        moving = np.arange(len(nodes))
        while len(moving):
            at = nodes[moving]
            right = X[moving // len(self.roots), self.feature[at]] > self.threshold[at]
            nodes[moving] = following = self.children[at, right.astype(np.intp)]
            moving = moving[following > at]
        return self.label[nodes].reshape(len(X), -1)

    def vote_shares(self, X: np.ndarray, voters: np.ndarray) -> np.ndarray:
        """Return each class's share of the votes of the trees in `voters`, a rows × trees mask."""
        counts = np.zeros((len(X), self.n_classes))
        for block in row_blocks(len(X), 8 * len(self.roots)):
            rows = np.arange(len(X))[block, None]
            np.add.at(counts, (rows, self.votes(X[block])), voters[block])
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


class TreeScorer:
    """Random forests. `splitter` is "best" for sharp thresholds or "random" for smooth ones.

    The trees see only `columns`, if given. A `trial` scorer grows just a few trees, to find out
    cheaply whether trees help at all.
    """

    columns: np.ndarray | None = None  # the default for models saved by an earlier release

    def __init__(
        self, splitter: str, columns: np.ndarray | None = None, *, trial: bool = False
    ) -> None:
        self.splitter, self.columns, self.trial = splitter, columns, trial

    def fit(self, training: TrainingSet, rng: np.random.RandomState) -> list[np.ndarray]:
        # Trees work in float32. Standardising first keeps a large offset from costing digits.
        X = self._own_columns(training.X)
        self.origin = X.mean(axis=0, dtype=np.float64)
        spread = X.std(axis=0, dtype=np.float64)
        self.spread = np.where(spread > 0, spread, 1)
        X, rows = self._scaled(training.X), training.held_out_rows
        self.forests, held_out = [], []
        for codes, size in zip(training.targets, training.sizes, strict=True):
            known = codes != UNKNOWN
            in_bag = _draw_bags(training.groups, known, TRIAL_TREES if self.trial else N_TREES, rng)
            max_rows = max(1, min(MAX_CELLS // X.shape[1], MAX_LEAF_CELLS // size))
            bags = [_at_most(max_rows, np.flatnonzero(bag), rng) for bag in in_bag & known]
            with warnings.catch_warnings():
                # scikit-learn suspects a regression target when most classes are rare.
                warnings.filterwarnings("ignore", "The number of unique classes")
                trees = (self._grow(X[bag], codes[bag], training.weights[bag], rng) for bag in bags)
                self.forests.append(Forest.from_trees(trees, size))
            held_out.append(self.forests[-1].vote_shares(X[rows], ~in_bag.T[rows]))
        return held_out

    def scores(self, X: np.ndarray) -> list[np.ndarray]:
        scaled = self._scaled(X)
        everyone = np.ones((len(X), len(self.forests[0].roots)), dtype=bool)
        return [forest.vote_shares(scaled, everyone) for forest in self.forests]

    @property
    def sizes(self) -> list[int]:
        return [forest.n_classes for forest in self.forests]

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        return np.log1p(scores / VOTE_FLOOR)

    combination_evidence = evidence

    def _own_columns(self, X: np.ndarray) -> np.ndarray:
        return X if self.columns is None else X[:, self.columns]

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return ((self._own_columns(X) - self.origin) / self.spread).astype(np.float32)

    def _grow(
        self, X: np.ndarray, codes: np.ndarray, weights: np.ndarray, rng: np.random.RandomState
    ) -> Tree:
        tried = min((X.shape[1] + 1) // 2, int(2 * X.shape[1] ** 0.5))
        options = {"splitter": self.splitter, "max_features": tried}
        if len(X) <= SMALL_ROWS and codes.max() < SMALL_CLASSES:
            # The squared error of one-hot labels is the Gini impurity, so the splits are the same.
            tree = DecisionTreeRegressor(**options, random_state=rng)
            targets = one_hot(codes, codes.max() + 1)
        else:
            tree = DecisionTreeClassifier(**options, random_state=draw_seed(rng))
            targets = codes
        is_weighted = (weights != 1).any()
        with config_context(skip_parameter_validation=True):
            return tree.fit(X, targets, weights if is_weighted else None, check_input=False)


def _plain_arrays(tree: Tree) -> tuple[np.ndarray, ...]:
    """Return copies of each node's children, feature, threshold and label."""
    nodes = tree.tree_
    labels = nodes.value.reshape(nodes.node_count, -1).argmax(axis=1)
    return (
        np.column_stack([nodes.children_left, nodes.children_right]),
        nodes.feature.copy(),
        nodes.threshold.copy(),
        tree.classes_[labels] if isinstance(tree, DecisionTreeClassifier) else labels,
    )


def _draw_bags(
    groups: np.ndarray, known: np.ndarray, n_trees: int, rng: np.random.RandomState
) -> np.ndarray:
    """Return a trees × rows mask. Each tree draws whole groups, among those with a known label."""
    candidates = np.unique(groups[known])
    bag_size = max(1, int(len(candidates) * BAG_SHARE))
    is_drawn = np.zeros((n_trees, groups.max() + 1), dtype=bool)
    for own in is_drawn:
        own[rng.permutation(candidates)[:bag_size]] = True
    return is_drawn[:, groups]


def _at_most(count: int, rows: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    return rows if len(rows) <= count else rng.choice(rows, count, replace=False)
