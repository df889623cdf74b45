"""Saving a fitted method as a model file, and restoring it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.formats.model import read_model, write_model
from pipeline.formats.versions import damaged
from pipeline.models.fitting import FittedMethod, Scaler


def save_fitted(path: Path, fitted: FittedMethod, meta: dict[str, Any]) -> None:
    scaler = {name: vector.tolist() for name, vector in vars(fitted.scaler).items()}
    write_model(
        path, fitted.estimator, meta | {"class_names": fitted.class_names, "scaler": scaler}
    )


def load_fitted(path: Path, trust: Collection[str]) -> tuple[FittedMethod, dict[str, Any]]:
    estimator, meta = read_model(path, trust)
    try:
        scaler = Scaler(**{name: np.array(vector) for name, vector in meta["scaler"].items()})
        return FittedMethod(scaler, estimator, meta["class_names"]), meta
    except (KeyError, TypeError):
        raise damaged(path) from None
