"""DSML against the plain version."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from benchmarks import inputs
from benchmarks.measure import Measured, call, print_table
from benchmarks.plain_dsml import PlainRBFNetwork
from dsml import DSMLClassifier


def _rows(load: Callable[[int], inputs.Split], arguments: Sequence[int]) -> Iterator[list[str]]:
    baseline = None
    for name, learner in (("plain", PlainRBFNetwork()), ("dsml", None)):
        runs = [
            call(inputs.fit_and_score, DSMLClassifier(learner, random_state=0), load, a)
            for a in arguments
        ]
        mean = Measured(*np.mean([(r.seconds, r.gigabytes, r.value) for r in runs], axis=0))
        baseline = baseline or mean
        yield [name, *mean.cells(baseline), f"{mean.value:.3f}"]


def run() -> None:
    header = ["", "Seconds per fit", "Speed", "Peak GB", "Accuracy"]
    print_table(
        "DSML on the cars, 1,638 × 4,096, mean of 5 folds", header, _rows(inputs.cars, range(5))
    )
    print_table("DSML on 18,556 × 512 generated rows", header, _rows(inputs.generated, [18_556]))
