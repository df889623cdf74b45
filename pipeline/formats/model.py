"""A saved model: a zip of model.json and estimator.skops. Opening it runs none of its content."""

import json
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import skops.io

from pipeline.errors import UserError, examples
from pipeline.formats.versions import checked, damaged, require, stamped
from pipeline.utils.files import atomic_file
from pipeline.utils.imports import load_object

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


def write_model(path: Path, estimator: Any, meta: dict[str, Any]) -> None:
    content = stamped("model", meta)
    members = {
        "model.json": json.dumps(content, ensure_ascii=False).encode(),
        "estimator.skops": skops.io.dumps(estimator),
    }
    with atomic_file(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_model(path: Path, trust: Collection[str] = ()) -> tuple[Any, dict[str, Any]]:
    """`trust` lists import paths of a user's own classes that the file may instantiate."""
    try:
        with zipfile.ZipFile(require(path)) as archive:
            meta = checked("model", path, archive.read("model.json"))
            stored = archive.read("estimator.skops")
        types = skops.io.get_untrusted_types(data=stored)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError):
        raise damaged(path) from None
    allowed = {_defined_as(load_object(import_path)) for import_path in trust}
    if unknown := [name for name in types if name not in allowed and not _is_known_class(name)]:
        raise UserError(
            f"{path} needs code that is not part of dsml: {examples(unknown, 10)}. If you trust "
            "it, name each with --trust (in Python, trust=[...])."
        )
    return skops.io.loads(stored, trusted=types), meta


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
