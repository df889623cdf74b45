"""Extractors as scikit-learn transformers over paths."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from pipeline.errors import UserError
from pipeline.features.engine import features_of
from pipeline.features.extractors.registry import make_extractor


class FeatureExtractor(TransformerMixin, BaseEstimator):
    """Turn a list of paths into features, through the cache that the pipeline uses.

    Parameters
    ----------
    extractor : str, default="resnet18"
        The `extractor` of a `features` block in params.yaml.
    options : dict, default=None
        The block's other keys, as in `{"layers": "all"}`.

    Examples
    --------
    >>> from pipeline import FeatureExtractor
    >>> FeatureExtractor("acoustic19").transform(["clips/low_clear_0.wav"]).shape
    (1, 19)
    """

    _example: Any = ()
    _columns: list[str] | None = None

    def __init__(self, extractor: str = "resnet18", options: dict[str, Any] | None = None) -> None:
        self.extractor = extractor
        self.options = options

    def fit(self, X: Any = None, y: Any = None) -> "FeatureExtractor":
        """Remember one file, by which the columns can be named. An extractor is not trained.

        Parameters
        ----------
        X : array-like, default=None
            The paths.
        y : array-like, default=None
            Ignored.

        Returns
        -------
        FeatureExtractor
            This extractor.
        """
        if X is not None:
            self._example, self._columns = np.asarray(X, dtype=object).ravel()[:1], None
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features of some files.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, 1)
            The paths.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            A row per path.

        Raises
        ------
        UserError
            If a file cannot be used. Leaving it out would shift the rows against their labels.
        """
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
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like, default=None
            Ignored.

        Returns
        -------
        ndarray of str
            A name per column.
        """
        if self._columns is None:
            if not len(self._example):
                raise NotFittedError("Call `fit` with some paths first.")
            self.transform(self._example)
        return np.array(self._columns, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags
