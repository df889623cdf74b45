"""Extractors as scikit-learn transformers over paths."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from pipeline.errors import UserError
from pipeline.features.engine import features_of
from pipeline.features.extractors.registry import make_extractor


class FeatureExtractor(TransformerMixin, BaseEstimator):
    """Turns a list of paths into features, through the cache that the pipeline uses.

    `extractor` and `options` are those of a `features` block. A file that cannot be used is an
    error, since leaving it out would shift the rows against their labels.
    """

    def __init__(self, extractor: str = "resnet18", options: dict[str, Any] | None = None) -> None:
        self.extractor = extractor
        self.options = options

    def fit(self, X: Any = None, y: Any = None) -> "FeatureExtractor":
        """Nothing is learnt."""
        return self

    def transform(self, X: Any) -> np.ndarray:
        paths = np.atleast_1d(np.asarray(X, dtype=object))
        if paths.size != len(paths):
            raise UserError(f"Give one path per row, not an array of shape {paths.shape}.")
        files = {str(row): Path(path) for row, path in enumerate(paths.ravel())}
        extractor = make_extractor({"extractor": self.extractor, **(self.options or {})})
        features, skipped = features_of(extractor, files)
        for row, reason in skipped.items():
            raise UserError(f"{files[row]}: {reason}. Repair it, or leave it out with its labels.")
        self._columns = extractor.columns(features.shape[-1])
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Known once `transform` has run."""
        return np.array(self._columns, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags
