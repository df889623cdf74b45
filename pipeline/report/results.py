"""Everything that the stages found out about one data set."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from dsml.metrics import correctness
from pipeline.evaluation.confusion import cross_counts
from pipeline.evaluation.scores import accuracies, class_scores, paired_difference
from pipeline.formats.dataset import LabelledData
from pipeline.formats.folds import Folds
from pipeline.formats.predictions import OutOfFold
from pipeline.labels.health import Agreement
from pipeline.models.acceptance import AcceptanceCurve
from pipeline.params.schema import Dataset


@dataclass
class MethodResult:
    name: str
    settings: dict[str, Any]
    predictions: OutOfFold
    seconds: float
    correct: np.ndarray  # as in evaluation/scores.py
    scores: dict[str, dict[str, float]]
    curves: dict[str, Any]  # by a set's key or "all": the saved model's, if this is its method
    events: dict[str, float] | None = None  # its scores in a scan, if it can do one
    estimate: dict[str, Any] | None = None  # as in evaluation/estimate.py, for the saved method
    balancing: dict[str, list[float]] | None = None  # as in evaluation/balancing.py

    @property
    def acceptance(self) -> AcceptanceCurve | None:
        return self.curves.get("all")

    @property
    def kind(self) -> str:
        return self.settings["method"]

    @property
    def accuracy(self) -> float:
        return self.scores["accuracy_all"]["mean"]

    @property
    def expected(self) -> float:
        """The accuracy to expect on new items. It is `accuracy`, unless items were chosen."""
        return self.estimate["new"]["all"]["mean"] if self.estimate else self.accuracy


@dataclass
class Results:
    name: str
    block: Dataset
    data: LabelledData
    folds: Folds
    methods: list[MethodResult]
    audit: dict[str, Any]
    left_out: Counter[str]
    study: dict[str, Any] | None
    n_folds_wanted: int
    agreement: dict[str, Agreement] = field(default_factory=dict)  # by a set's key

    @property
    def findings(self) -> list[str]:
        return [finding["message"] for finding in self.audit["findings"]]

    @property
    def truth(self) -> np.ndarray:
        return self.data.truth[self.folds.tested]

    @property
    def summary(self) -> str:
        data, folds = self.data, self.folds
        sets = " × ".join(f"{own.column} ({len(own.classes)})" for own in data.sets)
        protocol = f"{folds.count}-fold cross-validation"
        if not folds.count:
            protocol = "not tested"
        elif data.split is not None:
            protocol = f"a fixed split with {len(folds.tested):,} test items"
        elif self.block.labels.group or self.block.labels.is_cut:
            protocol += f" by {self.block.labels.group or 'file'}"
        items = "labelled items" if self.block.labels.unlabelled else "items"
        features = f"{len(data.columns):,} features ({self.block.features.extractor})"
        if self.block.is_catalogue:
            own = data.features.meta["settings"]
            columns = [*own["text"], *own["categories"], *own["numbers"], own["file_column"]]
            features = f"from {', '.join(filter(None, columns))}"
        return f"{len(data.table):,} {items}, {sets}, {features}, {protocol}"

    @property
    def best(self) -> MethodResult | None:
        return max(self.methods, key=lambda method: method.accuracy, default=None)

    @property
    def saved(self) -> MethodResult | None:
        """The method of the saved model, unless it was not evaluated."""
        return next((method for method in self.methods if method.name == self.block.train), None)

    def class_scores(self, method: MethodResult) -> list[dict[str, Any]]:
        predicted = method.predictions.labels
        return list(map(class_scores, self.truth.T, predicted.T, self.data.class_names))

    @property
    def reference(self) -> MethodResult | None:
        """The method that the others are compared with: DSML, or else the first."""
        return min(self.methods, key=lambda m: (m.name != "dsml", m.kind != "dsml"), default=None)

    @property
    def n_combinations(self) -> int:
        return prod(self.data.sets.sizes)

    def combination_counts(self) -> pd.Series:
        """The number of items of each combination that occurs, commonest first."""
        return self.data.table.value_counts(self.data.sets.keys)

    def pair_counts(self, first: int = 0, second: int = 1) -> np.ndarray:
        y, classes = self.data.y, self.data.class_names
        return cross_counts(y[:, first], classes[first], y[:, second], classes[second])

    def dependence(self, first: int = 0, second: int = 1) -> float:
        """Cramér's V of two sets."""
        counts = self.pair_counts(first, second)
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
        if min(counts.shape) < 2:
            return 0.0
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        chi_squared = ((counts - expected) ** 2 / expected).sum()
        return float(np.sqrt(chi_squared / counts.sum() / (min(counts.shape) - 1)))

    def gain(self, correct: np.ndarray, over: MethodResult) -> dict[str, float]:
        tested = self.folds.tested
        return paired_difference(
            correct, over.correct, self.folds.group[tested], self.folds.fold[tested]
        )

    def floor(self) -> tuple[np.ndarray, dict[str, dict[str, float]]]:
        """Score guesses that ignore the features. Also return which labels the second gets right.

        Each set guesses its own commonest training class. For all labels together, the guess is
        the commonest combination.
        """
        data, tested = self.data, self.folds.tested
        alone, together = np.empty_like(data.y), np.empty_like(data.y)
        for number in range(self.folds.count):
            train, test = self.folds.split(number)
            alone[test] = [_commonest(filter(None, own), "") for own in data.y[train].T]
            complete = data.y[train[data.known[train].all(axis=1)]]
            together[test] = _commonest(map(tuple, complete), "")
        by_set, by_all = (correctness(self.truth, own[tested]) for own in (alone, together))
        fold, keys = self.folds.fold[tested], data.sets.keys
        overall = accuracies(by_all, fold, keys)["accuracy_all"]
        return by_all, accuracies(by_set, fold, keys) | {"accuracy_all": overall}


def _commonest(values: Iterable[Any], default: Any) -> Any:
    counts = Counter(values)
    return max(counts, key=counts.__getitem__, default=default)
