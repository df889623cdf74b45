"""Fitting a method on each fold. A task names its files, so a cluster's workers read them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dsml.theory import all_label_margin, set_margins
from pipeline.formats.dataset import DatasetFiles, LabelledData
from pipeline.formats.folds import Folds
from pipeline.models.fitting import FittedMethod, core_limit, fit_method, is_small
from pipeline.models.registry import make_estimator
from pipeline.utils.console import progress
from pipeline.utils.parallel import run_tasks

Outcome = TypeVar("Outcome")
# Takes the fitted method, the data, the test rows and the seconds that fitting took.
Test = Callable[[FittedMethod, LabelledData, np.ndarray, float], Outcome]


@dataclass
class FoldRunner:
    files: DatasetFiles
    seed: int

    def open(self) -> tuple[LabelledData, Folds]:
        return self.files.open()

    def run(self, test: Test[Outcome], methods: Sequence[dict[str, Any]]) -> list[list[Outcome]]:
        """Return what `test` gives for each method and fold."""
        data, folds = self.open()
        tasks = [(settings, number) for settings in methods for number in range(folds.count)]
        small = is_small(len(data.table), len(data.columns))
        outcomes = []
        with progress("fitting", len(tasks)) as advance:
            for outcome in run_tasks(
                partial(self._run_fold, test), tasks, "processes" if small else "serial"
            ):
                outcomes.append(outcome)
                advance(1)
        return [
            outcomes[start : start + folds.count] for start in range(0, len(tasks), folds.count)
        ]

    def _run_fold(self, test: Test[Outcome], task: tuple[dict[str, Any], int]) -> Outcome:
        settings, number = task
        data, folds = self.open()
        train_rows, test_rows = folds.split(number)
        make_estimator(settings, self.seed)  # its imports must not be timed, nor escape the limit
        with core_limit(len(data.table), len(data.columns)):
            started = time.perf_counter()
            fitted = fit_method(data, train_rows, folds.unit, settings, self.seed)
            return test(fitted, data, test_rows, time.perf_counter() - started)


def cross_validate(runner: FoldRunner, settings: dict[str, Any]) -> tuple[pd.DataFrame, float]:
    """Return a prediction for each tested row, indexed by row, and the mean seconds per fit."""
    frames, seconds = zip(*runner.run(_predict, [settings])[0], strict=True)
    return pd.concat(frames).sort_index(), float(np.mean(seconds))


def _predict(
    fitted: FittedMethod, data: LabelledData, rows: np.ndarray, seconds: float
) -> tuple[pd.DataFrame, float]:
    prediction = fitted.predict(data.rows(rows))
    scored = prediction.probabilities, data.y[rows], data.class_names
    columns = {
        "id": data.ids[rows],
        "a": prediction.labels[:, 0],
        "b": prediction.labels[:, 1],
        "confidence": prediction.confidence,
        "set_margin": set_margins(*scored).min(axis=1),
        "all_label_margin": all_label_margin(*scored),
    }
    return pd.DataFrame(columns, index=rows), seconds
