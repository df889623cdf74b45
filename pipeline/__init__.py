"""Features, data sets and saved models, for use from Python.

The names below are imported on first use, so that the `dsml` command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.errors import UserError
    from pipeline.features.transformer import FeatureExtractor
    from pipeline.models.prediction import load_model
    from pipeline.workspace.datasets import load_dataset, load_out_of_fold

__all__ = ["FeatureExtractor", "UserError", "load_dataset", "load_model", "load_out_of_fold"]

_HOMES = {
    "FeatureExtractor": "pipeline.features.transformer",
    "UserError": "pipeline.errors",
    "load_dataset": "pipeline.workspace.datasets",
    "load_out_of_fold": "pipeline.workspace.datasets",
    "load_model": "pipeline.models.prediction",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
