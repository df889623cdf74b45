"""Training the model that is saved, with what it needs to say how far to trust it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dsml.labels import codes_of
from dsml.metrics import both_right, correctness
from pipeline.evaluation.crossval import FoldRunner, cross_validate, predict_rows
from pipeline.evaluation.folds import assign_folds
from pipeline.formats.dataset import LabelledData
from pipeline.formats.features import describe_features
from pipeline.formats.folds import Folds
from pipeline.formats.predictions import OutOfFold, join_parts
from pipeline.models.acceptance import AcceptanceCurve
from pipeline.models.fitted import FittedMethod
from pipeline.models.fitting import core_limit, fit_method
from pipeline.models.novelty import MAX_ROWS, NoveltyDetector
from pipeline.models.reference import DriftReference, TrainingItems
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
    held_out = held_out_predictions(runner, settings, evaluation, evaluated)
    model = SavedModel(
        fitted, _description(data, rows, settings), None, novelty, _items(data, rows)
    )
    if held_out:
        model.acceptance = acceptance_of(data, folds, held_out)
        model.drift = drift_reference(data, held_out, novelty, sample, folds.group)
    return model, join_parts([held_out, *tested] if held_out else tested)


def held_out_predictions(
    runner: FoldRunner,
    settings: dict[str, Any],
    evaluation: Evaluation,
    evaluated: OutOfFold | None,
) -> OutOfFold | None:
    """Cross-validate on the rows that the saved model trains on. None if there are too few."""
    data, folds = runner.open()
    if data.split is None:
        return evaluated or cross_validate(runner, settings)[0]
    rows = folds.split(0)[0]
    if len(set(folds.group[rows])) < evaluation.folds:
        return None
    fold = assign_folds(data, rows, folds.group, evaluation)
    splits = [(rows[fold != number], rows[fold == number]) for number in np.unique(fold)]
    return cross_validate(replace(runner, splits=splits), settings)[0]


def drift_reference(
    data: LabelledData,
    held_out: OutOfFold,
    novelty: NoveltyDetector,
    sample: np.ndarray,
    groups: np.ndarray,
) -> DriftReference | None:
    """`sample` are the rows that `novelty` was fitted on. Items that were chosen are left out."""
    distance = np.full(len(data.table), np.nan)
    distance[sample] = novelty.distances(novelty.references, groups[sample])
    is_typical = np.isfinite(distance) & pd.notna(data.truth).any(axis=1)
    if (kept := is_typical[held_out.rows]).sum() < 2:
        return None
    rows = held_out.rows[kept]
    codes = np.column_stack(list(map(codes_of, data.class_names, held_out.labels[kept].T)))
    own_groups, sizes = (
        None if data.groups is None else groups[rows],
        list(map(len, data.class_names)),
    )
    return DriftReference.fit(held_out.confidence[kept], distance[rows], codes, sizes, own_groups)


def _items(data: LabelledData, rows: np.ndarray) -> TrainingItems:
    rows = rows if data.weights is None else rows[data.weights[rows] > 0]
    hashes = np.array(data.hashes, dtype=object)[rows].tolist()
    return TrainingItems(
        data.ids[rows].astype(str), data.codes[rows], TrainingItems.short_keys(hashes)
    )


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
    return SavedModel(fitted, _description(data, rows, settings), None, novelty, _items(data, rows))


def acceptance_of(data: LabelledData, folds: Folds, held_out: OutOfFold) -> AcceptanceCurve | None:
    right = both_right(correctness(data.truth[held_out.rows], held_out.labels))
    if np.isnan(right).all():
        return None
    return AcceptanceCurve.fit(held_out.confidence, right, folds.group[held_out.rows])


def _description(data: LabelledData, rows: np.ndarray, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "method": settings,
        "set_names": data.set_names,
        **describe_features(data.features),
        "pairs": np.unique(data.codes[rows[data.known[rows].all(axis=1)]], axis=0).tolist(),
    }
