"""What .dsml and .onnx models share: the way from inputs to a table of predictions."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.errors import UserError, suggestion
from pipeline.inference.columns import Given, prediction_columns
from pipeline.inference.features import FromFiles, FromTables, Inputs
from pipeline.models.acceptance import AcceptanceCurve
from pipeline.utils.messages import warn

AnyPath = str | PathLike[str]


class Answers(NamedTuple):
    blocks: Iterable[tuple[np.ndarray, np.ndarray]]  # probabilities (rows × A × B), predicted codes
    unfamiliar: np.ndarray | None


class Predictor:
    """`allowed` and `seen` are A × B masks: the pairs that may occur, and those trained on."""

    def __init__(
        self,
        features: FromFiles | FromTables,
        class_names: list[list[str]],
        acceptance: AcceptanceCurve | None,
        allowed: np.ndarray,
        seen: np.ndarray | None,
    ) -> None:
        self.path, self.meta = features.path, features.meta
        self._features, self._class_names, self._acceptance = features, class_names, acceptance
        self._allowed, self._seen = allowed, seen
        self._warned: set[str] = set()

    @property
    def set_names(self) -> list[str]:
        """The names of set A and set B."""
        return self.meta["set_names"]

    @property
    def class_names(self) -> list[list[str]]:
        """The classes of set A and of set B."""
        return self._class_names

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
        request = self._request(precision, top_k, given)
        inputs = self._features.read(paths, table)
        usable = [place for place, problem in enumerate(inputs.problems) if not problem]
        frame = self._frame(self._answers_for(inputs), *request)
        frame = frame[: len(usable)].set_axis(usable).reindex(range(len(inputs.ids)))
        frame.insert(0, "id", inputs.ids)
        frame.insert(6, "problem", inputs.problems)
        return frame.fillna({"accepted": False})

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
        request = self._request(precision, top_k, given)
        frame = self._frame(self._answers(X), *request)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def _answers(self, X: Any) -> Answers:
        """For rows of unscaled features."""
        raise NotImplementedError

    def _answers_for(self, inputs: Inputs) -> Answers:
        """For the usable inputs. If there is none, for any one row, so that the columns exist."""
        raise NotImplementedError

    def _request(
        self, precision: Any, top_k: Any, given: Any
    ) -> tuple[float | None, int, Given | None]:
        """Check the arguments, before the slow work starts."""
        if not isinstance(top_k, Integral) or top_k < 1:
            raise UserError(f"top_k is {top_k!r}. Give a whole number of 1 or more.")
        if given is not None and not isinstance(given, Mapping):
            raise UserError(f"given is {given!r}. Give a dict such as {{'a': 'Audi'}}.")
        if given and precision is not None:
            raise UserError("The precision was measured with both labels unknown. Drop `given`.")
        return self._threshold(precision), int(top_k), self._given_code(given)

    def _frame(
        self, answers: Answers, threshold: float | None, top_k: int, given: Given | None
    ) -> pd.DataFrame:
        columns = prediction_columns(self.class_names, self._allowed, answers.blocks, top_k, given)
        if (flags := answers.unfamiliar) is None:
            self._warn_once(
                f"{self.path} is from an earlier release, so the column `unfamiliar` is empty. "
                "Train it again, by `dvc repro`, to fill it."
            )
        unfamiliar = pd.array([None] * len(columns["a"]) if flags is None else flags, "boolean")
        if threshold is not None:
            # The precision was measured on familiar items, and says nothing about others.
            columns["accepted"] = (columns["probability"] >= threshold) & ~unfamiliar
        is_new = self._is_new_pair(columns["a"], columns["b"])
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

    def _is_new_pair(self, a: np.ndarray, b: np.ndarray) -> Any:
        if self._seen is None:
            return pd.array([None] * len(a), "boolean")
        known = {
            (self.class_names[0][i], self.class_names[1][j]) for i, j in np.argwhere(self._seen)
        }
        return pd.array([pair not in known for pair in zip(a, b, strict=True)], "boolean")

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)
