"""DSML against the same algorithm built from plain library calls."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import cross_val_score

from benchmarks import inputs, paper_data
from benchmarks.measure import call, print_table
from benchmarks.plain_dsml import PlainRBFNetwork
from dsml import DSMLClassifier

N_TRAIN, N_PREDICT = 1800, 2000
CONTENDERS = {
    "plain": DSMLClassifier(PlainRBFNetwork(), random_state=0),
    "dsml": DSMLClassifier(random_state=0),
}


def _fit_and_predict_cars(estimator: Any) -> tuple[float, float]:
    """Of the 2,000 predicted rows, only the 247 that are not training rows are scored."""
    data = paper_data.load("brand_type")
    order = np.random.default_rng(0).permutation(np.concatenate(data.splits[0]))
    X, y = data.X[order], data.labels[order]
    started = time.perf_counter()
    predicted = estimator.fit(X[:N_TRAIN], y[:N_TRAIN]).predict(X[-N_PREDICT:])
    seconds = time.perf_counter() - started
    n_unseen = len(X) - N_TRAIN
    return seconds, float((predicted[-n_unseen:] == y[N_TRAIN:]).all(axis=1).mean())


def _cross_validate_cars(estimator: Any) -> tuple[float, float]:
    """Score every car, because 247 rows are too few to compare the two versions."""
    data = paper_data.load("brand_type")
    return 0, float(cross_val_score(estimator, data.X, data.labels, cv=data.splits).mean())


def _rows() -> Iterator[list[str]]:
    baseline = None
    for name, estimator in CONTENDERS.items():
        result = call(_fit_and_predict_cars, estimator)
        baseline = baseline or result
        yield [
            name,
            *result.cells(baseline),
            f"{result.value:.3f}",
            f"{call(_cross_validate_cars, estimator).value:.3f}",
        ]


def _fit_and_predict_generated(estimator: Any, n_rows: int, width: int) -> tuple[float, float]:
    X, y, X_new, y_new = inputs.generated(n_rows, N_PREDICT, width)
    started = time.perf_counter()
    accuracy = estimator.fit(X, y).score(X_new, y_new)
    return time.perf_counter() - started, accuracy


def _generated_rows() -> Iterator[list[str]]:
    for n_rows, width in ((N_TRAIN, 4096), (18_556, 512)):
        baseline = None
        for name, estimator in CONTENDERS.items():
            result = call(_fit_and_predict_generated, estimator, n_rows, width)
            baseline = baseline or result
            yield [
                f"{n_rows:,} × {width:,}, {name}",
                *result.cells(baseline),
                f"{result.value:.3f}",
            ]


def run() -> None:
    title = "DSML on generated rows: fitting, then predicting 2,000 new rows"
    print_table(title, ["", "Seconds", "Speed", "Peak GB", "Accuracy"], _generated_rows())
    header = ["", "Seconds", "Speed", "Peak GB", "Accuracy, 247 rows", "Accuracy, 5 folds"]
    title = "DSML on the cars: fitting 1,800 × 4,096, then predicting 2,000 rows"
    print_table(title, header, _rows())
