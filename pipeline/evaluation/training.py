"""Training the model that is saved, with what it needs to say how far to trust it."""

from dataclasses import replace
from typing import Any

import numpy as np

from dsml.metrics import both_right, correctness
from pipeline.evaluation.crossval import FoldRunner, cross_validate, predict_rows
from pipeline.evaluation.folds import assign_folds
from pipeline.formats.dataset import LabelledData
from pipeline.formats.features import describe_features
from pipeline.formats.predictions import OutOfFold, join_parts
from pipeline.models.acceptance import AcceptanceCurve
from pipeline.models.fitted import FittedMethod
from pipeline.models.fitting import core_limit, fit_method
from pipeline.models.novelty import MAX_ROWS, NoveltyDetector
from pipeline.models.scaling import Scaler
from pipeline.models.storage import SavedModel
from pipeline.params.schema import Evaluation


def train_model(
    runner: FoldRunner,
    settings: dict[str, Any],
    evaluation: Evaluation,
    evaluated: OutOfFold | None,
) -> tuple[SavedModel, OutOfFold | None]:
    """Return the model, and out-of-fold predictions for the items.

    `evaluated` are this method's test predictions, if the evaluate stage has made them already.
    With a fixed split, the model and its thresholds see only the training rows.
    """
    data, folds = runner.open()
    if not folds.count:
        return _untested_model(runner, settings), None
    rows = np.arange(len(data.table)) if data.split is None else folds.split(0)[0]
    with core_limit(len(data.table), len(data.columns)):
        fitted = fit_method(data, rows, folds.group, settings, runner.seed, runner.files.root)
        tested = [] if data.split is None else [predict_rows(fitted, data, folds.tested)]
        sample = np.random.default_rng(runner.seed).permutation(rows)[:MAX_ROWS]
        X = fitted.scaler.impute(data.rows(sample))
        novelty = NoveltyDetector.fit(X, folds.group[sample], runner.seed)
    if data.split is None:
        held_out = [evaluated or cross_validate(runner, settings)[0]]
    elif len(set(folds.group[rows])) >= evaluation.folds:
        fold = assign_folds(data, rows, folds.group, evaluation)
        splits = [(rows[fold != number], rows[fold == number]) for number in np.unique(fold)]
        held_out = [cross_validate(replace(runner, splits=splits), settings)[0]]
    else:
        held_out = []
    acceptance = _acceptance(data, held_out[0]) if held_out else None
    model = SavedModel(fitted, _description(data, rows, settings), acceptance, novelty)
    return model, join_parts(held_out + tested)


def _untested_model(runner: FoldRunner, settings: dict[str, Any]) -> SavedModel:
    """From too few labels to test on. With nothing to learn from, it only computes features."""
    data, folds = runner.open()
    rows = (
        np.arange(len(data.table)) if data.split is None else np.flatnonzero(data.split != "test")
    )
    if settings["method"] == "joint" and (data.prototypes or data.known[rows].any(axis=0).all()):
        fitted = fit_method(data, rows, folds.group, settings, runner.seed, runner.files.root)
    else:
        fitted = FittedMethod(Scaler.fit(data.X[:0], "none", False), None, data.class_names)
    # The waiting items show what is familiar far better than the few labelled ones.
    pool = np.sort(np.random.default_rng(runner.seed).permutation(len(data.features.X))[:MAX_ROWS])
    novelty = NoveltyDetector.fit(fitted.scaler.impute(data.features.X[pool]), pool, runner.seed)
    return SavedModel(fitted, _description(data, rows, settings), None, novelty)


def _acceptance(data: LabelledData, held_out: OutOfFold) -> AcceptanceCurve | None:
    right = both_right(correctness(data.truth[held_out.rows], held_out.labels))
    return None if np.isnan(right).all() else AcceptanceCurve.fit(held_out.confidence, right)


def _description(data: LabelledData, rows: np.ndarray, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "method": settings,
        "set_names": data.set_names,
        **describe_features(data.features),
        "pairs": np.unique(data.codes[rows[data.known[rows].all(axis=1)]], axis=0).tolist(),
    }
