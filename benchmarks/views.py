"""What a useless view costs the joint model."""

from dataclasses import replace

import numpy as np

from benchmarks.measure import print_table
from benchmarks.paper_data import load

DATASETS = ("brand_type_resnet18", "emodb_best")


def _row(name: str) -> list[str]:
    data = load(name)
    noise = np.random.default_rng(0).standard_normal(data.X.shape, np.float32)
    noisy = replace(data, X=np.hstack([data.X, noise]), views=[*data.views, noise.shape[1]])
    return [data.name, f"{data.joint_accuracy():.3f}", f"{noisy.joint_accuracy():.3f}"]


def run() -> None:
    header = ["", "The features", "With as many columns of noise"]
    print_table("Both labels right, with a view of pure noise", header, map(_row, DATASETS))
