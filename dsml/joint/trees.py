"""The tree scorer: a forest per task, bagged over groups and scored out of bag."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from dsml.geometry import row_blocks
from dsml.joint.training_set import TrainingSet
from dsml.learners import draw_seed

N_TREES = 100
MAX_CELLS = 300_000
MAX_LEAF_CELLS = 1_000_000
BAG_SHARE = 0.7


def trees_are_affordable(training: TrainingSet) -> bool:
    """Time grows with rows × features, and a growing tree's memory with rows × classes."""
    return training.X.size <= MAX_CELLS and len(training.X) * training.sizes[2] <= MAX_LEAF_CELLS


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
    def of(cls, trees: list[DecisionTreeClassifier], n_classes: int) -> "Forest":
        nodes = [tree.tree_ for tree in trees]
        counts = [part.node_count for part in nodes]
        roots = np.cumsum(counts) - counts
        children = np.vstack([np.column_stack([n.children_left, n.children_right]) for n in nodes])
        own = np.arange(len(children))[:, None]
        children = np.where(children < 0, own, children + np.repeat(roots, counts)[:, None])
        labels = [tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)] for tree in trees]
        return cls(
            roots,
            children.astype(np.int32),
            np.concatenate([n.feature for n in nodes]).clip(0).astype(np.int32),
            np.concatenate([n.threshold for n in nodes]),
            np.concatenate(labels).astype(np.int32),
            n_classes,
        )

    def votes(self, X: np.ndarray) -> np.ndarray:
        """The class that each tree gives each row, as rows × trees."""
        nodes = np.tile(self.roots, len(X))
        moving = np.arange(len(nodes))
        while len(moving):
            at = nodes[moving]
            right = X[moving // len(self.roots), self.feature[at]] > self.threshold[at]
            nodes[moving] = following = self.children[at, right.astype(np.intp)]
            moving = moving[following > at]
        return self.label[nodes].reshape(len(X), -1)

    def shares(self, X: np.ndarray, voters: np.ndarray) -> np.ndarray:
        """The vote shares among the trees marked in `voters`, a rows × trees mask."""
        counts = np.zeros((len(X), self.n_classes))
        for block in row_blocks(len(X), 8 * len(self.roots)):
            rows = np.arange(len(X))[block, None]
            np.add.at(counts, (rows, self.votes(X[block])), voters[block])
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


class TreeScorer:
    """Random forests. `splitter` is "best" for sharp thresholds or "random" for smooth ones."""

    def __init__(self, splitter: str) -> None:
        self.splitter = splitter

    def fit(self, training: TrainingSet, rng: np.random.RandomState) -> list[np.ndarray]:
        # Trees work in float32, which must not swallow a column's variation.
        self.origin = training.X.mean(axis=0, dtype=np.float64)
        spread = training.X.std(axis=0, dtype=np.float64)
        self.spread = np.where(spread > 0, spread, 1)
        X, rows = self._scaled(training.X), training.held_out_rows
        n_groups = training.groups.max() + 1
        bag_size = max(1, int(n_groups * BAG_SHARE))
        in_bag = np.array([rng.permutation(n_groups) < bag_size for _ in range(N_TREES)])
        bags = in_bag[:, training.groups]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # pairs may be rare
            self.forests = [
                Forest.of([self._grow(X[bag], codes[bag], rng) for bag in bags], size)
                for codes, size in zip(training.targets, training.sizes, strict=True)
            ]
        return [forest.shares(X[rows], ~bags.T[rows]) for forest in self.forests]

    def scores(self, X: np.ndarray) -> list[np.ndarray]:
        everyone = np.ones((len(X), len(self.forests[0].roots)), dtype=bool)
        return [forest.shares(self._scaled(X), everyone) for forest in self.forests]

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        return np.log(scores + 0.01)

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.origin) / self.spread).astype(np.float32)

    def _grow(
        self, X: np.ndarray, codes: np.ndarray, rng: np.random.RandomState
    ) -> DecisionTreeClassifier:
        tried = min((X.shape[1] + 1) // 2, int(2 * X.shape[1] ** 0.5))
        tree = DecisionTreeClassifier(
            splitter=self.splitter, max_features=tried, random_state=draw_seed(rng)
        )
        with config_context(skip_parameter_validation=True):
            return tree.fit(X, codes, check_input=False)
