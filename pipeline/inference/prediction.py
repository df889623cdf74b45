"""Predicting both labels for new files or table rows with a saved model."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsml.labels import decode_labels
from pipeline.errors import UserError, suggestion
from pipeline.inference.columns import prediction_columns
from pipeline.inference.features import model_features
from pipeline.models.storage import SavedModel
from pipeline.utils.messages import warn

AnyPath = str | PathLike[str]


def load_model(
    path: AnyPath, *, trust: Collection[str] = (), options: dict[str, Any] | None = None
) -> "Model":
    """Open a model that the train stage saved.

    Parameters
    ----------
    path : str or path
        A .dsml file.
    trust : collection of str, default=()
        Import paths of your own extractors and estimators that the model may use.
    options : dict, default=None
        Keys that override the model's `features` block, such as `weights` that have moved, or a
        table's `encoding`. For the second of several views, write `2.weights`.

    Returns
    -------
    Model
        An object with the methods `predict` and `predict_features`.

    Examples
    --------
    >>> from pipeline import load_model
    >>> model = load_model("data/models/voices.dsml")
    >>> model.predict("clips/low_clear_0.wav")[["id", "a", "b"]].values.tolist()
    [['clips/low_clear_0.wav', 'low', 'clear']]
    """
    return Model(Path(path), trust, options or {})


class Model:
    """A saved model at work. `load_model` makes one."""

    def __init__(
        self, path: Path, trust: Collection[str], options: dict[str, Any], root: Path = Path()
    ) -> None:
        saved = SavedModel.read(path, trust, root)
        self.path, self.fitted, self.meta = path, saved.fitted, saved.meta
        self.trust, self.options = trust, options
        self._acceptance, self._novelty = saved.acceptance, saved.novelty
        self._features = model_features(path, saved.meta, trust, options, root)
        self._warned: set[str] = set()

    @property
    def set_names(self) -> list[str]:
        """The names of set A and set B."""
        return self.meta["set_names"]

    @property
    def class_names(self) -> list[list[str]]:
        """The classes of set A and of set B."""
        return self.fitted.class_names

    def predict(
        self,
        paths: Any,
        *,
        precision: float | None = None,
        top_k: int = 1,
        given: Mapping[str, str] | None = None,
        table: AnyPath | None = None,
    ) -> pd.DataFrame:
        """Predict for files, for media in memory, or for the rows of tables.

        Parameters
        ----------
        paths : input or list of inputs
            An input is a file, a folder of files, bytes, an open binary file, a PIL image, an
            array of pixels, or a tuple (samples, sample_rate). A model of a table takes tables.
        precision : float, default=None
            Adds the column `accepted`, true for items that are this often right in both labels.
        top_k : int, default=1
            Adds the next likeliest pairs as `a_2`, `b_2`, `probability_2` and so on.
        given : dict, default=None
            One label that is known for all inputs, as in `{"a": "Audi"}`.
        table : str or path, default=None
            For a model with extra columns beside the media: a table of them for these files.

        Returns
        -------
        DataFrame
            A row per input, in order, with the columns `id`, `a`, `b`, `probability_a`,
            `probability_b`, `probability`, `problem`, `unfamiliar` and `new_pair`. An input that
            cannot be used has no labels, and its reason is in `problem`.
        """
        ids, X, problems = self._features.read(paths, table)
        usable = [place for place, problem in enumerate(problems) if not problem]
        # Even with no usable input, the frame has all its columns.
        rows = X if usable else np.zeros((1, len(self.meta["columns"])))
        frame = self.predict_features(rows, precision=precision, top_k=top_k, given=given)
        frame = frame[: len(usable)].set_axis(usable).reindex(range(len(ids)))
        frame.insert(0, "id", ids)
        frame.insert(6, "problem", problems)
        return frame.fillna({"accepted": False})

    def features(self, paths: Any, *, table: AnyPath | None = None) -> tuple[list[str], np.ndarray]:
        """Compute the features that the model would predict from.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        ids : list of str
            The inputs that can be used.
        X : ndarray of shape (n_usable, n_features)
            Their unscaled features.
        """
        ids, X, problems = self._features.read(paths, table)
        return [id_ for id_, problem in zip(ids, problems, strict=True) if not problem], X

    def predict_features(
        self,
        X: Any,
        *,
        precision: float | None = None,
        top_k: int = 1,
        given: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Predict for rows of unscaled features.

        Parameters
        ----------
        X : DataFrame or array of shape (n, n_features)
            A DataFrame's columns are matched by name. An array's must be in training's order.
        precision : float, default=None
            As for `predict`.
        top_k : int, default=1
            As for `predict`.
        given : dict, default=None
            As for `predict`.

        Returns
        -------
        DataFrame
            The columns of `predict`, without `id` and `problem`.
        """
        if self.fitted.estimator is None:
            raise UserError(
                f"{self.path} has had no labels to learn from. Label some items with `dsml label`, "
                "or for pictures give the data set `classes` and a `prompt`. Then run `dvc repro`."
            )
        if top_k < 1:
            raise UserError(f"top_k is {top_k}. Give 1 or more.")
        if given and precision is not None:
            raise UserError("The precision was measured with both labels unknown. Drop `given`.")
        X, threshold = self._features.of_rows(X), self._threshold(precision)
        columns = prediction_columns(self.fitted, X, top_k, self._given_code(given))
        unfamiliar, is_new = self._unfamiliar(X), self._is_new_pair(columns["a"], columns["b"])
        if threshold is not None:
            # The precision was measured on familiar items, and says nothing about others.
            columns["accepted"] = (columns["probability"] >= threshold) & ~unfamiliar
        return pd.DataFrame(columns | {"unfamiliar": unfamiliar, "new_pair": is_new})

    def _given_code(self, given: Mapping[str, str] | None) -> tuple[int, int] | None:
        if not given:
            return None
        if len(given) > 1:
            raise UserError("Both labels are given, so nothing is left to predict. Give one.")
        ((name, label),) = given.items()
        indices = {"a": 0, "b": 1} | {own: index for index, own in enumerate(self.set_names)}
        if name not in indices:
            raise UserError(f"{self.path} has no set {name!r}. {suggestion(name, indices)}")
        classes, label = self.class_names[indices[name]], str(label)
        if label not in classes:
            raise UserError(f"{name} has no class {label!r}. {suggestion(label, classes)}")
        return indices[name], classes.index(label)

    def _threshold(self, precision: float | None) -> float | None:
        if precision is None:
            return None
        if not 0 < precision < 1:
            raise UserError(f"The precision is {precision}. Give a share such as 0.95.")
        if self._acceptance is None and "pairs" in self.meta:  # which earlier releases lack
            self._warn_once(f"{self.path} had too few labels to be tested, so nothing is accepted.")
            return np.inf
        if (curve := self._acceptance) is None:
            raise UserError(
                f"{self.path} carries no thresholds for a precision. Train it again with this "
                "release, by `dvc repro`, on at least as many items or groups as folds."
            )
        if (place := curve.place_of(precision)) is not None:
            return float(curve.thresholds[place])
        self._warn_once(
            f"{self.path} cannot assure a precision of {precision:g}, so nothing is accepted. The "
            f"most that it can assure is {np.floor(1000 * curve.assured_precision.max()) / 1000:g}."
        )
        return np.inf

    def _unfamiliar(self, X: np.ndarray) -> Any:
        if self._novelty:
            return pd.array(self._novelty.is_unfamiliar(self.fitted.scaler.impute(X)), "boolean")
        self._warn_once(
            f"{self.path} is from an earlier release, so the column `unfamiliar` is empty. Train "
            "it again, by `dvc repro`, to fill it."
        )
        return pd.array([None] * len(X), "boolean")

    def _is_new_pair(self, a: np.ndarray, b: np.ndarray) -> Any:
        """Whether no training item had the pair. Of older models, only a joint one knows that."""
        estimator = self.fitted.estimator
        if "pairs" in self.meta:
            seen = self.fitted.decode(np.array(self.meta["pairs"], dtype=int).reshape(-1, 2))
        elif hasattr(estimator, "pair_counts_"):
            seen = decode_labels(estimator.classes_, np.argwhere(estimator.pair_counts_))
        else:
            return pd.array([None] * len(a), "boolean")
        known = set(map(tuple, seen))
        return pd.array([pair not in known for pair in zip(a, b, strict=True)], "boolean")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)
