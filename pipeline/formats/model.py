"""A saved model: a zip of model.json and estimator.skops. Opening it runs none of its content."""

import json
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import skops.io

from pipeline.errors import UserError, examples
from pipeline.evaluation.fitting import Fitted, Scaler
from pipeline.files import atomic_file
from pipeline.formats.versions import checked, damaged, require, stamped
from pipeline.imports import load_object

# Beside the estimators that skops trusts itself: ours, and the parts of common base learners.
_TRUSTED_MODULES = (
    "dsml.",
    "sklearn.tree._tree.",
    "sklearn.ensemble._hist_gradient_boosting.",
    "sklearn._loss.",
    "sklearn.calibration.",
    "sklearn.neighbors.",
    "sklearn.metrics._dist_metrics.",
    "sklearn.neural_network.",
    "numpy.dtype",
)


def write_model(path: Path, fitted: Fitted, meta: dict[str, Any]) -> None:
    scaler = {name: vector.tolist() for name, vector in vars(fitted.scaler).items()}
    content = stamped("model", meta | {"class_names": fitted.class_names, "scaler": scaler})
    members = {
        "model.json": json.dumps(content, ensure_ascii=False).encode(),
        "estimator.skops": skops.io.dumps(fitted.estimator),
    }
    with atomic_file(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: Path, trust: Collection[str] = ()) -> tuple[Fitted, dict[str, Any]]:
    """`trust` lists import paths of a user's own classes that the file may instantiate."""
    try:
        with zipfile.ZipFile(require(path)) as archive:
            meta = checked("model", path, archive.read("model.json"))
            stored = archive.read("estimator.skops")
        types = skops.io.get_untrusted_types(data=stored)
        scaler = Scaler(**{name: np.array(vector) for name, vector in meta["scaler"].items()})
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError):
        raise damaged(path) from None
    allowed = {_defined_as(load_object(import_path)) for import_path in trust}
    if unknown := [name for name in types if name not in allowed and not _is_known_class(name)]:
        raise UserError(
            f"{path} needs code that is not part of dsml: {examples(unknown, 10)}. If you trust "
            "it, name each with --trust (in Python, trust=[...])."
        )
    return Fitted(scaler, skops.io.loads(stored, trusted=types), meta["class_names"]), meta


def _defined_as(target: Any) -> str:
    return f"{getattr(target, '__module__', '')}.{getattr(target, '__qualname__', '')}"


def _is_known_class(name: str) -> bool:
    """A module's imports are reachable through it, so the class must really be defined there."""
    if not name.startswith(_TRUSTED_MODULES):
        return False
    try:
        target = resolve_name(name)
    except (ImportError, AttributeError, ValueError):
        return False
    return isinstance(target, type) and _defined_as(target) == name
