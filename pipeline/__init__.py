"""From files to arrays to reports. The names below load on first use, so the CLI starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.errors import UserError
    from pipeline.extraction.transformer import FeatureExtractor
    from pipeline.formats.dataset import load_dataset
    from pipeline.prediction import load_model

__all__ = ["FeatureExtractor", "UserError", "load_dataset", "load_model"]

_HOMES = {
    "FeatureExtractor": "pipeline.extraction.transformer",
    "UserError": "pipeline.errors",
    "load_dataset": "pipeline.formats.dataset",
    "load_model": "pipeline.prediction",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
