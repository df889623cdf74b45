"""A method's predictions for items that it was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.formats.versions import read_frame, write_frame


@dataclass
class OutOfFold:
    """Predictions for items by models that were not trained on them.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Each item's row in the data set.
    ids : ndarray of shape (n,)
        Each item's id.
    labels : ndarray of shape (n, 2)
        The predicted pair.
    confidence : ndarray of shape (n,)
        The probability of that pair.
    given_probability : ndarray of shape (n,)
        The probability of the pair that the item is labelled with, or of its only known label.
    codes : ndarray of shape (n, 2)
        The given labels as positions in `class_names`, or -1 where a label is unknown.
    probabilities : list of two ndarrays of shape (n, n_classes)
        For each set, the probability of every class.
    """

    rows: np.ndarray
    ids: np.ndarray
    labels: np.ndarray
    confidence: np.ndarray
    given_probability: np.ndarray
    codes: np.ndarray
    probabilities: list[np.ndarray]


def join_parts(parts: Sequence[OutOfFold]) -> OutOfFold:
    """Put the predictions of several folds in the order of the data set's rows."""
    order = np.argsort(np.concatenate([part.rows for part in parts]))
    names = [field.name for field in fields(OutOfFold)][:-1]
    columns = [np.concatenate([getattr(part, name) for part in parts])[order] for name in names]
    both_sets = [np.vstack([part.probabilities[i] for part in parts])[order] for i in (0, 1)]
    return OutOfFold(*columns, both_sets)  # type: ignore[call-arg, arg-type]


def write_predictions(
    path: Path, predictions: OutOfFold | None, margins: dict[str, np.ndarray], **meta: Any
) -> None:
    if not predictions:
        write_frame("results", path, pd.DataFrame({"id": []}), too_few_labels=True)
        return
    columns: dict[str, Any] = {
        "id": predictions.ids,
        "a": predictions.labels[:, 0],
        "b": predictions.labels[:, 1],
        "confidence": predictions.confidence,
        **margins,
        "row": predictions.rows,
        "given_probability": predictions.given_probability,
    }
    for index, role in enumerate("ab"):
        columns[f"code_{role}"] = predictions.codes[:, index]
        columns[f"probabilities_{role}"] = list(predictions.probabilities[index])
    write_frame("results", path, pd.DataFrame(columns), **meta)


def read_predictions(path: Path) -> tuple[OutOfFold | None, dict[str, Any]]:
    """Return None if there were too few labels, or an earlier release stored no probabilities."""
    frame, meta = read_frame("results", path)
    if "row" not in frame:
        return None, meta
    predictions = OutOfFold(
        frame["row"].to_numpy(),
        frame["id"].to_numpy(object),
        frame[["a", "b"]].to_numpy(object),
        frame["confidence"].to_numpy(),
        frame["given_probability"].to_numpy(),
        frame[["code_a", "code_b"]].to_numpy(),
        [np.stack(frame[f"probabilities_{role}"].tolist()) for role in "ab"],
    )
    return predictions, meta
