"""The paper's seven rivals at Calligrapher-Font's size."""

from collections.abc import Iterator

from benchmarks import inputs
from benchmarks.measure import call, print_table
from pipeline.models.registry import METHODS, make_estimator


def _standardised(n_rows: int) -> inputs.Split:
    X, y, X_test, y_test = inputs.generated(n_rows)
    mean, spread = X.mean(axis=0), X.std(axis=0)
    return (X - mean) / spread, y, (X_test - mean) / spread, y_test


def _rows() -> Iterator[list[str]]:
    baseline = None
    for name in [name for name in METHODS if name not in ("dsml", "joint")]:
        estimator = make_estimator({"method": name}, 0)
        result = call(inputs.fit_and_score, estimator, _standardised, inputs.CALLIGRAPHER_ROWS)
        baseline = baseline or result
        yield [name, *result.cells(baseline), f"{result.value:.3f}"]


def run() -> None:
    header = ["", "Seconds per fit", "Speed", "Peak GB", "Accuracy"]
    print_table("The rivals on 23,195 × 512 generated rows, standardised", header, _rows())
