"""A data set of paper/ with its folds, for benchmarks that fit models themselves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import inputs
from dsml import JointClassifier
from pipeline import load_dataset
from pipeline.formats.folds import Folds

# Under `--best`, the cars leave too few errors to tell two ways of working apart.
CARS_AND_SPEECH = ("brand_type_dinov2", "emodb_best")


@dataclass
class Data:
    name: str
    X: np.ndarray
    y: np.ndarray  # class numbers
    labels: np.ndarray  # class names, which may sort in another order than their numbers
    folds: Folds
    views: list[int]

    @property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self.folds.split(number) for number in range(self.folds.count)]

    def fit_joint(self, rows: np.ndarray, y: np.ndarray, **options: Any) -> JointClassifier:
        model = JointClassifier(views=self.views, random_state=0, **options)
        return model.fit(self.X[rows], y[rows], groups=self.folds.group[rows])

    def joint_accuracy(self) -> float:
        """The share of items with both labels right, as a mean over the folds."""
        scores = [
            self.fit_joint(train, self.y).score(self.X[test], self.y[test])
            for train, test in self.splits
        ]
        return float(np.mean(scores))


def load(name: str) -> Data:
    folds = Folds.read(inputs.from_paper(f"data/results/{name}/folds.parquet"))
    data = load_dataset(name, inputs.PAPER)
    return Data(f"`{name}`", np.asarray(data.X), data.codes, data.y, folds, data.views)
