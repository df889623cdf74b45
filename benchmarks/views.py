"""What a useless view costs the joint model."""

from dataclasses import replace

import numpy as np

from benchmarks.measure import print_table
from benchmarks.paper_data import Data, load

DATASETS = ("brand_type_resnet18", "emodb_best")


def _accuracy(data: Data) -> float:
    scores = [
        data.fit_joint(train, data.y).score(data.X[test], data.y[test])
        for train, test in data.splits
    ]
    return float(np.mean(scores))


def _row(name: str) -> list[str]:
    data = load(name)
    noise = np.random.default_rng(0).standard_normal(data.X.shape, np.float32)
    noisy = replace(data, X=np.hstack([data.X, noise]), views=[*data.views, noise.shape[1]])
    return [data.name, f"{_accuracy(data):.3f}", f"{_accuracy(noisy):.3f}"]


def run() -> None:
    header = ["", "The features", "With as many columns of noise"]
    print_table("Both labels right, with a view of pure noise", header, map(_row, DATASETS))
