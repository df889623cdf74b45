"""Predicting both labels for new files or table rows with a saved model."""

from collections.abc import Collection, Mapping
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dsml.labels import decode_labels
from pipeline.errors import UserError, suggestion
from pipeline.inference.columns import prediction_columns
from pipeline.inference.features import model_features
from pipeline.models.storage import SavedModel
from pipeline.utils.messages import warn

if TYPE_CHECKING:
    from pipeline.inference.explanation import Explanation

AnyPath = str | PathLike[str]
# `predict` checks a batch of this many items for drift.
LARGE_BATCH = 100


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
        An object with the methods `predict`, `predict_features`, `score`, `drift` and `explain`.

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
        self._items, self._drift = saved.items, saved.drift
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
        ids, X, problems, _ = self._features.read(paths, table)
        usable = [place for place, problem in enumerate(problems) if not problem]
        # Even with no usable input, the frame has all its columns.
        rows = X if usable else np.zeros((1, len(self.meta["columns"])))
        frame = self.predict_features(rows, precision=precision, top_k=top_k, given=given)
        if (
            self._drift
            and len(usable) >= LARGE_BATCH
            and (found := self._drift_of(X, usable, 0))["drifted"]
        ):
            warn(f"this batch has drifted: {'; '.join(found['reasons'])}. `dsml drift` says more.")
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
        ids, X, problems, _ = self._features.read(paths, table)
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
            The columns of `predict`, without `id` and `problem`. A DataFrame's index is kept.
        """
        self._require_estimator()
        if not isinstance(top_k, Integral) or top_k < 1:
            raise UserError(f"top_k is {top_k!r}. Give a whole number of 1 or more.")
        if given is not None and not isinstance(given, Mapping):
            raise UserError(f"given is {given!r}. Give a dict such as {{'a': 'Audi'}}.")
        index = X.index if isinstance(X, pd.DataFrame) else None
        if given and precision is not None:
            raise UserError("The precision was measured with both labels unknown. Drop `given`.")
        X, threshold = self._features.of_rows(X), self._threshold(precision)
        columns = prediction_columns(self.fitted, X, top_k, self._given_code(given))
        unfamiliar, is_new = self._unfamiliar(X), self._is_new_pair(columns["a"], columns["b"])
        if threshold is not None:
            # The precision was measured on familiar items, and says nothing about others.
            columns["accepted"] = (columns["probability"] >= threshold) & ~unfamiliar
        return pd.DataFrame(columns | {"unfamiliar": unfamiliar, "new_pair": is_new}, index)

    def score(
        self,
        paths: Any,
        y: Any,
        *,
        against: "Model | None" = None,
        groups: Any = None,
        table: AnyPath | None = None,
    ) -> dict[str, Any]:
        """Measure the model on labelled items. Those that it was trained on are left out.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        y : array-like of shape (n_inputs, 2), or dict
            The true labels, in the order of `predict`'s rows or by its ids. None is unknown.
        against : Model, default=None
            Another model, to compare with on the items that neither was trained on.
        groups : array-like of shape (n_inputs,), or dict, default=None
            Items with the same value count as one observation in the intervals.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        dict
            The metrics of the evaluate stage, with `low` and `high` for each accuracy; `n_items`
            and `n_trained_on`; `missing_a`, `missing_b` and `missing_pairs`; and perhaps `against`.
        """
        from pipeline.inference.scoring import score_model

        return score_model(self, paths, y, against, groups, table)

    def drift(self, paths: Any, *, table: AnyPath | None = None) -> dict[str, Any]:
        """Test whether a batch is unlike the training data. It needs no labels.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        dict
            `drifted` and its `reasons`, each test under `signs`, and the `clusters` of items that
            are most to blame.
        """
        from pipeline.inference.drift import N_CLUSTERS_SHOWN

        self._require_estimator()
        if not self._drift:
            raise UserError(
                f"{self.path} has no held-out items to compare with: it is from an earlier "
                "release, or had too few labels. Train it again, by `dvc repro`."
            )
        ids, X = self.features(paths, table=table)
        return self._drift_of(X, ids, N_CLUSTERS_SHOWN)

    def explain(self, paths: Any, *, table: AnyPath | None = None) -> list["Explanation"]:
        """Give the reasons for each input's two labels. Each takes some dozens of predictions.

        Parameters
        ----------
        paths : input or list of inputs
            As for `predict`.
        table : str or path, default=None
            As for `predict`.

        Returns
        -------
        list of Explanation
            For each usable input, its `id` and two `sets`. Each of those has the `probabilities`,
            the training items that `support` the label and the runner-up, and the `importance` of
            each region or column.
        """
        from pipeline.inference.explanation import explain_inputs

        self._require_estimator()
        return explain_inputs(self, paths, table)

    def _drift_of(self, X: np.ndarray, ids: list[Any], n_clusters: int) -> dict[str, Any]:
        from pipeline.inference.drift import check_drift

        assert self._drift and self._novelty
        X = self._features.of_rows(X)
        return check_drift(self.fitted, self._novelty, self._drift, X, ids, n_clusters)

    def _require_estimator(self) -> None:
        if self.fitted.estimator is None:
            raise UserError(
                f"{self.path} has had no labels to learn from. Label some items with `dsml label`, "
                "or for pictures give the data set `classes` and a `prompt`. Then run `dvc repro`."
            )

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
        if not (isinstance(precision, Real) and 0 < precision < 1):
            raise UserError(f"The precision is {precision!r}. Give a share such as 0.95.")
        if self._acceptance is None and "pairs" in self.meta:  # which earlier releases lack
            self._warn_once(f"{self.path} had too few labels to be tested, so nothing is accepted.")
            return np.inf
        if (curve := self._acceptance) is None:
            raise UserError(
                f"{self.path} carries no thresholds for a precision. Train it again with this "
                "release, by `dvc repro`, on at least as many items or groups as folds."
            )
        if curve.assured is None:
            self._warn_once(
                f"{self.path} is from an earlier release, whose thresholds miss the precision more "
                "often than promised. Train it again, by `dvc repro`."
            )
        if (place := curve.place_of(precision)) is not None:
            return float(curve.thresholds[place])
        self._warn_once(
            f"{self.path} cannot assure a precision of {precision:g}, so nothing is accepted. The "
            f"most that it can assure is {curve.most_assured:g}. "
            f"{curve.estimate(precision)}".strip()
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
