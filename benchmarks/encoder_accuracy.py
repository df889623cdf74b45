"""What the faster ways of running an encoder cost in accuracy.

BENCH_DATA=grocery_best,fashion runs just those. `fashion` comes from DSML_MIRROR.
"""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import paper_data
from benchmarks.encoders import SHORTCUTS
from benchmarks.inputs import PAPER, SIGLIP
from benchmarks.label_sets import Task, fashion
from benchmarks.measure import print_table
from dsml import JointClassifier
from pipeline import Workspace
from pipeline.features.engine import features_of
from pipeline.features.extractors.best import BEST
from pipeline.features.extractors.registry import make_extractor

DATASETS = "brand_type_best,grocery_best,fashion,calligraphy_100_best,brand_type_dinov2"
N_FEW, N_DRAWS = 100, 20


def _of_paper(name: str) -> tuple[str, Task, np.ndarray]:
    """Return the faster way's name, the task in float32, and the faster way's features."""
    paper, data = Workspace(PAPER), paper_data.load(name)
    dataset = paper.params.dataset(name)
    title, options = SHORTCUTS[dataset.features.extractor]
    files = {id_: dataset.location / id_ for id_ in paper.dataset(name).ids}
    exact, X = (
        features_of(make_extractor(dataset.feature_blocks[0] | own), files)[0]
        for own in ({"precision": "float32"}, options)
    )
    return title, Task(exact, data.y, data.splits, data.folds.group, data.views), X


def _of_fashion() -> tuple[str, Task, np.ndarray]:
    title, options = SHORTCUTS[SIGLIP]
    with TemporaryDirectory() as one, TemporaryDirectory() as other:
        task = fashion(Path(one), BEST["image"])
        return title, task, fashion(Path(other), BEST["image"] | options).X


def _accuracy(task: Task) -> float:
    scores = [
        JointClassifier(views=task.views, random_state=0)
        .fit(task.X[train], task.y[train], task.groups[train])
        .score(task.X[test], task.y[test])
        for train, test in task.splits
    ]
    return float(np.mean(scores))


def _row(name: str) -> list[str]:
    title, task, X = _of_fashion() if name == "fashion" else _of_paper(name)
    rng = np.random.default_rng(0)
    splits = task.splits * (N_DRAWS // len(task.splits))
    few = [(rng.choice(train, N_FEW, replace=False), test) for train, test in splits]
    scores = [
        _accuracy(replace(task, X=features, splits=own))
        for own in (task.splits, few)
        for features in (task.X, X)
    ]
    return [f"`{name}`", title, *(f"{score:.4f}" for score in scores)]


def run() -> None:
    warnings.simplefilter("ignore")
    header = ["", "The faster way", "In float32", "With it", f"{N_FEW} labels: float32", "With it"]
    names = os.environ.get("BENCH_DATA", DATASETS).split(",")
    print_table("All labels right", header, map(_row, names))
