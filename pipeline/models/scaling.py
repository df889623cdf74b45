"""Imputation and scaling, fitted on a method's training rows."""

import warnings
from dataclasses import dataclass

import numpy as np


@dataclass
class Scaler:
    """Holds three plain vectors, which is how a saved model stores them."""

    fill: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, scaling: str, impute: bool) -> "Scaler":
        from sklearn.preprocessing import MinMaxScaler, StandardScaler

        scaler = cls(np.zeros(X.shape[1]), np.zeros(X.shape[1]), np.ones(X.shape[1]))
        if not len(X):
            return scaler
        if impute:
            with warnings.catch_warnings(action="ignore"):  # a column may be empty in a fold
                scaler.fill = np.nan_to_num(np.nanmedian(X, axis=0))
            X = scaler.impute(X)
        if scaling == "standard":
            standard = StandardScaler().fit(X)
            scaler.offset, scaler.scale = standard.mean_, standard.scale_
        elif scaling == "minmax":
            minmax = MinMaxScaler().fit(X)
            scaler.offset, scaler.scale = minmax.data_min_, 1 / minmax.scale_
        return scaler

    def leave_unscaled(self, columns: slice) -> None:
        self.offset[columns], self.scale[columns] = 0, 1

    def impute(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X), self.fill.astype(X.dtype), X)

    def transform(self, X: np.ndarray) -> np.ndarray:
        scaled = self.impute(X)
        scaled -= self.offset
        scaled /= self.scale
        return scaled
