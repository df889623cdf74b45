"""Fitting a method with its scaling. Evaluation and training share this, so they agree."""

import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from dsml.labels import codes_of, one_hot
from pipeline.errors import UserError
from pipeline.formats.dataset import LabelledData
from pipeline.models.registry import make_estimator, scaling_of

# Up to this many feature cells, each fit takes one core and folds run side by side. Its
# rounding, and so its result, then does not depend on the number of cores or on a cluster.
ONE_CORE_MAX_CELLS = 20_000_000


def is_small(n_rows: int, n_features: int) -> bool:
    return n_rows * n_features <= ONE_CORE_MAX_CELLS


def core_limit(n_rows: int, n_features: int) -> AbstractContextManager[Any]:
    return threadpool_limits(1) if is_small(n_rows, n_features) else nullcontext()


@dataclass
class Scaler:
    """Imputation and scaling as three vectors, which is how a saved model stores them."""

    fill: np.ndarray
    offset: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, scaling: str, impute: bool) -> "Scaler":
        scaler = cls(np.zeros(X.shape[1]), np.zeros(X.shape[1]), np.ones(X.shape[1]))
        if impute:
            with warnings.catch_warnings(action="ignore"):  # a column may be empty in a fold
                scaler.fill = np.nan_to_num(np.nanmedian(X, axis=0))
            X = scaler.transform(X)
        if scaling == "standard":
            standard = StandardScaler().fit(X)
            scaler.offset, scaler.scale = standard.mean_, standard.scale_
        elif scaling == "minmax":
            minmax = MinMaxScaler().fit(X)
            scaler.offset, scaler.scale = minmax.data_min_, 1 / minmax.scale_
        return scaler

    def transform(self, X: np.ndarray) -> np.ndarray:
        scaled = np.where(np.isnan(X), self.fill.astype(X.dtype), X)
        scaled -= self.offset
        scaled /= self.scale
        return scaled


@dataclass
class Prediction:
    labels: np.ndarray
    probabilities: list[np.ndarray]  # for each set, rows × its `class_names`
    confidence: np.ndarray  # the probability of the predicted pair


@dataclass
class FittedMethod:
    scaler: Scaler
    estimator: Any
    class_names: list[list[str]]

    def labels(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.estimator.predict(self.scaler.transform(X)), dtype=object)

    def predict(self, X: np.ndarray) -> Prediction:
        estimator, names, X = self.estimator, self.class_names, self.scaler.transform(X)
        labels, rows = np.asarray(estimator.predict(X), dtype=object), np.arange(len(X))
        codes = [codes_of(names[i], labels[:, i]) for i in (0, 1)]
        probabilities = [one_hot(codes[i], len(names[i])) for i in (0, 1)]
        if hasattr(estimator, "predict_proba"):
            # A rare class may be missing from the training rows; it keeps probability zero.
            for i, values in enumerate(estimator.predict_proba(X)):
                probabilities[i][:, codes_of(names[i], estimator.classes_[i])] = values
        if hasattr(estimator, "predict_pair_proba"):
            a, b = (codes_of(estimator.classes_[i], labels[:, i]) for i in (0, 1))
            blocks = np.array_split(rows, len(X) // 1000 + 1)
            confidence = np.concatenate(
                [estimator.predict_pair_proba(X[r])[r - r[0], a[r], b[r]] for r in blocks]
            )
        else:
            confidence = probabilities[0][rows, codes[0]] * probabilities[1][rows, codes[1]]
        return Prediction(labels, probabilities, confidence)


def fit_method(
    data: LabelledData, rows: np.ndarray, units: np.ndarray, settings: dict[str, Any], seed: int
) -> FittedMethod:
    """Fit on some `rows`. `units` numbers the rows that belong together."""
    X = data.rows(rows)
    impute = data.features.meta["preprocessing"].get("missing") == "impute"
    scaler = Scaler.fit(X, scaling_of(settings), impute)
    X = scaler.transform(X)
    estimator = make_estimator(settings, seed)
    extra = {"groups": units[rows]} if has_fit_parameter(estimator, "groups") else {}
    try:
        estimator.fit(X, data.y[rows], **extra)
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{settings['method']} cannot be fitted on these {len(X):,} rows: {error}\nCheck its "
            "options."
        ) from error
    return FittedMethod(scaler, estimator, data.class_names)
