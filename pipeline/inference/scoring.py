"""A saved model's metrics on new labelled items, perhaps beside another model's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dsml.groups import merge_groupings
from dsml.metrics import both_right, correctness
from pipeline.errors import UserError
from pipeline.evaluation.scores import MEASURES, paired_difference, share_interval
from pipeline.evaluation.summary import metrics_from
from pipeline.models.reference import TrainingItems
from pipeline.utils.messages import muted, warn

if TYPE_CHECKING:
    from pipeline.inference.prediction import Model


def score_model(
    model: "Model", paths: Any, y: Any, old: "Model | None", groups: Any, table: Any
) -> dict[str, Any]:
    if old and old.set_names != model.set_names:
        raise UserError(
            f"{old.path} predicts {old.set_names}, not {model.set_names}. "
            "Name a model of the same sets."
        )
    found = _predict(model, paths, table)
    other = _predict(old, paths, table) if old else found
    truth = pd.DataFrame(_by_row(y, found["id"], (None, None), "y"), dtype=object)
    if truth.shape[1] != 2:
        raise UserError(f"y must have two labels per item, not {truth.shape[1]}.")
    labels = truth.map(str).where(truth.notna(), None).to_numpy(object)
    labels[truth.isna().to_numpy()] = None
    usable = (found["key"].notna() & other["key"].notna() & truth.notna().any(axis=1)).to_numpy()
    is_trained_on = usable & (found["is_trained_on"] | other["is_trained_on"]).to_numpy()
    kept = usable & ~is_trained_on
    if not pd.notna(labels[kept]).all(axis=1).any():
        raise UserError(
            f"No item is left to score: of {len(kept):,}, {is_trained_on.sum():,} were used in "
            "training, and the others lack a label or cannot be read. Give new, labelled items."
        )
    members = merge_groupings(found["key"][kept])
    if groups is not None:
        given = np.array(_by_row(groups, found["id"], None, "groups"), dtype=object)[kept]
        members = merge_groupings(members, np.where(pd.isna(given), found["key"][kept], given))
    result = _metrics(model, found[kept], labels[kept], members)
    result |= {"n_items": int(kept.sum()), "n_trained_on": int(is_trained_on.sum())}
    if old:
        both = (
            correctness(labels[kept], frame[kept][["a", "b"]].to_numpy(object))
            for frame in (found, other)
        )
        gain = paired_difference(next(both), next(both), members)
        verdict = "better" if gain["low"] > 0 else "worse" if gain["high"] < 0 else "undecided"
        result["against"] = _metrics(old, other[kept], labels[kept], members) | {
            "gain": gain,
            "verdict": verdict,
        }
    return result


def _by_row(values: Any, ids: pd.Series, absent: Any, name: str) -> list[Any]:
    if isinstance(values, Mapping):
        return [values.get(id_, absent) for id_ in ids]
    if len(rows := np.asarray(values, dtype=object).tolist()) != len(ids):
        raise UserError(f"{name} has {len(rows):,} rows for {len(ids):,} items. Give one per item.")
    return rows


def _predict(model: "Model", paths: Any, table: Any) -> pd.DataFrame:
    """A row per input. One that cannot be used has no `key`."""
    ids, X, problems, hashes = model._features.read(paths, table)
    frame = pd.DataFrame({"key": hashes, "is_trained_on": False})
    if model._items:
        frame["is_trained_on"] = np.isin(TrainingItems.short_keys(hashes), model._items.keys)
    else:
        warn(
            f"{model.path} is from an earlier release, so items that it was trained on cannot be "
            "left out, and would flatter it. Train it again, by `dvc repro`."
        )
    if len(X):
        with muted():
            frame = frame.join(model.predict_features(X))
    usable = [place for place, problem in enumerate(problems) if not problem]
    frame = frame.set_axis(usable).reindex(range(len(ids)))
    return frame.assign(id=ids, is_trained_on=frame["is_trained_on"].eq(True))


def _metrics(
    model: "Model", found: pd.DataFrame, truth: np.ndarray, groups: np.ndarray
) -> dict[str, Any]:
    predicted, sets = (
        found[["a", "b"]].to_numpy(object),
        zip(truth.T, model.class_names, strict=True),
    )
    missing = [sorted(set(labels) - {None, *known}) for labels, known in sets]
    classes = [known + new for known, new in zip(model.class_names, missing, strict=True)]
    one_fold = np.zeros(len(truth), int)
    metrics = metrics_from(
        truth, predicted, found["probability"].to_numpy(float), one_fold, classes
    )
    correct = correctness(truth, predicted)
    for measure, right in zip(MEASURES, (*correct.T, both_right(correct)), strict=True):
        metrics[measure] = share_interval(right, groups) | metrics[measure]
    complete = truth[pd.notna(truth).all(axis=1)]
    is_new = model._is_new_pair(*complete.T).fillna(False).to_numpy(bool)
    pairs = sorted(map(list, set(map(tuple, complete[is_new]))))
    return metrics | {"missing_a": missing[0], "missing_b": missing[1], "missing_pairs": pairs}
