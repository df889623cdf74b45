"""`python -m benchmarks.rivals [DATASET...]`: plain scikit-learn models on the folds of paper/.

Each model runs per set and on pairs, with its library's defaults and standardised features.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.inputs import PAPER, from_paper
from benchmarks.measure import print_table
from dsml import CoOccurrenceClassifier, IndependentClassifier, JointClassifier, PairStratifiedKFold
from pipeline import load_dataset
from pipeline.formats.folds import Folds

DATASETS = ["frequency_gender_no_centroid", "brand_type_resnet18", "grocery", "emodb"]
FEW_ROWS = 300
# On standardised features rbf_kernel is SVC's default kernel, but computed by matrix product.
MODELS = {
    "SVC": SVC(kernel=rbf_kernel),
    "SVC, C = 10": SVC(kernel=rbf_kernel, C=10),
    "Logistic": LogisticRegression(max_iter=1000),
    "Extra trees": ExtraTreesClassifier(300),
    "Gradient boosting": HistGradientBoostingClassifier(),
}
# Gradient boosting grows a tree per class and step. On wide features it gets a tenth of them at
# each split and coarse bins, without which one data set takes over an hour.
WIDE_BOOSTING = HistGradientBoostingClassifier(max_bins=16, max_features=0.1, max_leaf_nodes=8)


def _score(model: Any, X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    X = StandardScaler().fit(X[train]).transform(X)
    with warnings.catch_warnings(action="ignore"):
        return clone(model).fit(X[train], y[train]).score(X[test], y[test])


def _mean(model: Any, X: np.ndarray, y: np.ndarray, splits: list[Any]) -> float:
    return float(np.mean(Parallel(-1)(delayed(_score)(model, X, y, *split) for split in splits)))


def _row(name: str, joint: float, X: np.ndarray, y: np.ndarray, splits: list[Any]) -> list[str]:
    models = MODELS | ({"Gradient boosting": WIDE_BOOSTING} if X.shape[1] > 100 else {})
    forms = (IndependentClassifier, CoOccurrenceClassifier)
    best = [
        max(_mean(form(model, random_state=0), X, y, splits) for form in forms)
        for model in models.values()
    ]
    return [name, *(f"{score:.3f}" for score in (*best, joint)), f"{joint - max(best):+.3f}"]


def _rows(names: list[str]) -> Iterator[list[str]]:
    for name in names:
        data = load_dataset(name, PAPER)
        X, y = np.array(data.X), data.y
        folds = Folds.read(from_paper(f"data/results/{name}/folds.parquet"))
        joint = json.loads(from_paper(f"reports/{name}/joint.json").read_text())["accuracy_all"][
            "mean"
        ]
        yield _row(name, joint, X, y, [folds.split(number) for number in range(folds.count)])
        if data.features.meta["extractor"] == "table":
            # Five small training sets, each tested on all the other rows.
            parts = PairStratifiedKFold(len(X) // FEW_ROWS, random_state=0).assign(
                y, folds.group, warn=False
            )
            splits = [
                (np.flatnonzero(parts == part), np.flatnonzero(parts != part)) for part in range(5)
            ]
            joint = _mean(JointClassifier(random_state=0), X, y, splits)
            yield _row(f"{name}, {len(splits[0][0])} training rows", joint, X, y, splits)


if __name__ == "__main__":
    print_table(
        "Both labels right, the better of per set and on pairs",
        ["", *MODELS, "Joint", "Lead"],
        _rows(sys.argv[1:] or DATASETS),
    )
