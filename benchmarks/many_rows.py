"""The joint model on the 23,194 calligraphy pictures, against a plain exact kernel ridge model."""

import time

import numpy as np
from scipy import linalg
from sklearn.metrics.pairwise import euclidean_distances

from benchmarks import inputs
from benchmarks.measure import call, print_table
from benchmarks.paper_data import load
from dsml import JointClassifier


def first_fold() -> inputs.Split:
    data = load("calligrapher_font")
    train, test = data.splits[0]
    return data.X[train], data.y[train], data.X[test], data.y[test]


def _plain_kernel_ridge() -> tuple[float, float]:
    """It predicts the calligrapher, who decides the script."""
    X, y, X_test, y_test = first_fold()
    started = time.perf_counter()
    gamma = 2 / np.median(euclidean_distances(X[:1000], squared=True))

    def kernel(rows: np.ndarray) -> np.ndarray:
        values = (2 * gamma * rows) @ X.T
        values -= gamma * (rows**2).sum(axis=1)[:, None]
        values -= gamma * (X**2).sum(axis=1)
        return np.exp(values, out=values)

    matrix = kernel(X)
    matrix[np.diag_indices_from(matrix)] += 0.1
    factor = linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    dual = linalg.cho_solve(factor, np.eye(14, dtype=X.dtype)[y[:, 0]], check_finite=False)
    seconds = time.perf_counter() - started
    return seconds, float(((kernel(X_test) @ dual).argmax(axis=1) == y_test[:, 0]).mean())


def run() -> None:
    plain = call(_plain_kernel_ridge)
    joint = call(inputs.fit_and_score, JointClassifier(random_state=0), first_fold)
    results = {"Plain kernel ridge": plain, "Joint": joint}
    rows = ([name, *r.cells(plain), f"{r.value:.3f}"] for name, r in results.items())
    print_table("Calligraphy, first fold", ["", "Seconds", "Speed", "Peak GB", "Accuracy"], rows)
