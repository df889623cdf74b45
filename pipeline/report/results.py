"""Everything that the stages found out about one data set."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats.contingency import association

from pipeline.evaluation.confusion import cross_counts
from pipeline.formats.dataset import LabelledData
from pipeline.formats.folds import Folds
from pipeline.params.schema import Dataset


@dataclass
class MethodResult:
    name: str
    kind: str
    scaling: str
    predictions: pd.DataFrame
    seconds: float
    correct: np.ndarray
    scores: dict[str, dict[str, float]]

    @property
    def predicted(self) -> np.ndarray:
        return self.predictions[["a", "b"]].to_numpy(object)


@dataclass
class Results:
    name: str
    block: Dataset
    data: LabelledData
    folds: Folds
    methods: list[MethodResult]
    findings: list[str]
    n_duplicates: int
    left_out: Counter[str]
    study: dict[str, Any] | None

    @property
    def truth(self) -> np.ndarray:
        return self.data.y[self.folds.tested]

    @property
    def summary(self) -> str:
        data, folds = self.data, self.folds
        sets = " × ".join(
            f"{n} ({len(c)})" for n, c in zip(data.set_names, data.class_names, strict=True)
        )
        protocol = f"{folds.count}-fold cross-validation"
        if data.split is not None:
            protocol = f"a fixed split with {len(folds.tested):,} test items"
        elif self.block.labels.group:
            protocol += f" by {self.block.labels.group}"
        features = f"{len(data.columns):,} features ({self.block.features.extractor})"
        return f"{len(data.table):,} items, {sets}, {features}, {protocol}"

    @property
    def best(self) -> MethodResult | None:
        return max(
            self.methods, key=lambda method: method.scores["accuracy_all"]["mean"], default=None
        )

    @property
    def reference(self) -> MethodResult | None:
        """The method that the others are compared with: DSML, or else the first."""
        return min(self.methods, key=lambda m: (m.name != "dsml", m.kind != "dsml"), default=None)

    def pair_counts(self) -> np.ndarray:
        y, (names_a, names_b) = self.data.y, self.data.class_names
        return cross_counts(y[:, 0], names_a, y[:, 1], names_b)

    def dependence(self) -> float:
        """Cramér's V."""
        counts = self.pair_counts()
        return float(association(counts)) if min(counts.shape) > 1 else 0.0

    def floor(self) -> np.ndarray:
        """Which labels are right when each fold predicts its commonest training pair."""
        y, correct = self.data.y, np.zeros(self.data.y.shape, dtype=bool)
        for number in range(self.folds.count):
            train, test = self.folds.split(number)
            ((commonest, _),) = Counter(map(tuple, y[train])).most_common(1)
            correct[test] = y[test] == np.array(commonest, dtype=object)
        return correct[self.folds.tested]
