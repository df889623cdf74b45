"""What .dsml and .onnx models share: the way from inputs to a table of predictions."""

from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dsml.partial import UNKNOWN
from dsml.prediction import Prediction
from pipeline.errors import UserError
from pipeline.formats.label_sets import LabelSets
from pipeline.formats.migrations import lacking
from pipeline.inference.catalogue import FromCatalogue
from pipeline.inference.features import FromFiles, FromTables, Inputs
from pipeline.inference.request import Request, check_top_k, given_codes, precisions_by_key
from pipeline.models.acceptance import AcceptanceCurve
from pipeline.models.thresholds import Thresholds, confidences_of
from pipeline.utils.messages import warn

AnyPath = str | PathLike[str]


class Outputs(NamedTuple):
    blocks: Iterable[tuple[Prediction, np.ndarray]]  # each with its predicted codes
    unfamiliar: np.ndarray | None


class Predictor:
    """`reader` turns inputs into features. A subclass turns those into `outputs`."""

    def __init__(
        self,
        path: Path,
        reader: FromFiles | FromTables,
        acceptance: AcceptanceCurve | None,
        thresholds: Thresholds | None,
    ) -> None:
        self.path, self.reader = path, reader
        self.acceptance, self.thresholds = acceptance, thresholds
        self.meta, self.sets = reader.meta, LabelSets.from_meta(reader.meta)
        self.set_names, self.class_names = self.sets.names, self.sets.classes
        self._warned: set[str] = set()

    def predict(
        self,
        paths: Any,
        *,
        precision: float | Mapping[str, float] | None = None,
        top_k: int = 1,
        given: Mapping[str, str] | None = None,
        table: AnyPath | None = None,
    ) -> pd.DataFrame:
        """Predict for files, for media in memory, or for the rows of tables.

        Parameters
        ----------
        paths : input or list of inputs
            An input is a file, a folder of files, bytes, an open binary file, a PIL image, an
            array of pixels, or a tuple (samples, sample_rate). A table or a DataFrame stands for
            its rows, or for the files that it names.
        precision : float or dict, default=None
            Adds the column `accepted`, true for items that are this often right in all labels, and
            likewise `accepted_SET` for each set alone. A dict such as `{"colour": 0.8}` gives sets
            their own; its key "all" stands for a plain number.
        top_k : int, default=1
            Adds the next likeliest answers as `SET_2`, `probability_2` and so on.
        given : dict, default=None
            Labels that are known for all inputs, as in `{"brand": "Audi"}`.
        table : str or path, default=None
            For a model with extra columns beside the media: a table of them for these files.

        Returns
        -------
        DataFrame
            A row per input, in order, with the columns `id`, each set's label and
            `probability_SET`, `probability`, `problem`, `unfamiliar` and `new_pair`. An input that
            cannot be used has no labels, and its reason is in `problem`.
        """
        request = self.request(precision, top_k, given)
        return self.predict_inputs(self.reader.read(paths, table), request)

    def predict_features(
        self,
        X: Any,
        *,
        precision: float | Mapping[str, float] | None = None,
        top_k: int = 1,
        given: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Predict for rows of unscaled features.

        Parameters
        ----------
        X : DataFrame or array of shape (n, n_features)
            A DataFrame's columns are matched by name. An array's must be in training's order.
        precision : float or dict, default=None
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
        request = self.request(precision, top_k, given)
        if isinstance(self.reader, FromCatalogue) and isinstance(X, pd.DataFrame):
            return (
                self.predict_inputs(self.reader.read(X, None), request)
                .drop(columns="id")
                .set_axis(X.index)
            )
        frame = self._frame(self.outputs(X), request)
        return frame.set_axis(X.index) if isinstance(X, pd.DataFrame) else frame

    def predict_inputs(self, inputs: Inputs, request: Request) -> pd.DataFrame:
        """Predict for inputs that `reader` has read.

        Parameters
        ----------
        inputs : Inputs
            Their ids, features and problems.
        request : Request
            What `request` returned.

        Returns
        -------
        DataFrame
            As for `predict`.
        """
        frame = self._frame(self._outputs_for(inputs), request)
        frame = frame[: len(inputs.usable)].set_axis(inputs.usable).reindex(range(len(inputs.ids)))
        frame.insert(0, "id", inputs.ids)
        frame.insert(list(frame).index("probability") + 1, "problem", inputs.problems)
        return frame.fillna(dict.fromkeys(map(accepted_column, request.thresholds), False))

    def outputs(self, X: Any, texts: np.ndarray | None = None) -> Outputs:
        """Run the model.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            Rows of unscaled features.
        texts : ndarray of shape (n, n_text_columns), default=None
            The rows' texts, if the model reads some.

        Returns
        -------
        Outputs
            A `Prediction` for each block of rows, and which rows are unfamiliar.
        """
        return self._outputs(X, texts)

    def _outputs(self, X: Any, texts: np.ndarray | None) -> Outputs:
        raise NotImplementedError

    def outputs_for(self, inputs: Inputs) -> Outputs:
        """Run the model on inputs that `reader` has read.

        Parameters
        ----------
        inputs : Inputs
            Only the usable ones count.

        Returns
        -------
        Outputs
            As for `outputs`.
        """
        return self._outputs_for(inputs)

    def _outputs_for(self, inputs: Inputs) -> Outputs:
        """For the usable inputs. If there is none, for any one row, so that the columns exist."""
        if len(inputs.X):
            return self.outputs(inputs.X, inputs.texts)
        texts = np.full((1, len(self.meta["features"].get("text", ()))), "", object)
        return self.outputs(np.zeros((1, len(self.meta["columns"]))), texts)

    def request(self, precision: Any, top_k: Any, given: Any) -> Request:
        """Check what is asked, before the slow work starts.

        Parameters
        ----------
        precision, top_k, given : object
            As for `predict`.

        Returns
        -------
        Request
            The same, as thresholds and codes.
        """
        count, codes = check_top_k(top_k), given_codes(self.sets, given)
        wanted = precisions_by_key(self.sets, precision)
        curves = self._curves(precision, codes) if wanted else {}
        thresholds = {
            key: self._threshold(key, curves[key], wanted[key], codes)
            for key in wanted
            if key in curves
        }
        return Request(count, codes, thresholds)

    def _frame(self, outputs: Outputs, request: Request) -> pd.DataFrame:
        parts = [self._columns(*block, request) for block in outputs.blocks]
        frame = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
        self._mind("novelty")
        flags = [None] * len(frame) if outputs.unfamiliar is None else outputs.unfamiliar
        unfamiliar = pd.array(flags, "boolean")
        # The precision was measured on familiar items, and says nothing about others.
        accepted = {
            accepted_column(key): (frame[_of_set("probability", key)] >= threshold)
            & (~unfamiliar | (threshold < 0))
            for key, threshold in request.thresholds.items()
        }
        if "accepted" in accepted:
            frame["accepted"] = accepted.pop("accepted")
        codes = self.sets.encode(frame[self.sets.keys].to_numpy(object))
        return frame.assign(unfamiliar=unfamiliar, new_pair=is_new(self.meta, codes)).join(
            pd.DataFrame(accepted)
        )

    def _columns(
        self, prediction: Prediction, codes: np.ndarray, request: Request
    ) -> dict[str, Any]:
        """Return the labels and their probabilities, then those of the next likeliest answers."""
        if request.given is not None:
            prediction = prediction.given(request.given)
            codes = prediction.best()
        keys, rows = self.sets.keys, np.arange(len(codes))
        columns = dict(zip(keys, self.sets.decode(codes).T, strict=True))
        names = (_of_set("probability", key) for key in (*keys, "all"))
        columns |= zip(names, confidences_of(prediction, codes), strict=True)
        if request.top_k > 1:
            top, probabilities = prediction.top_k(request.top_k)
            # The predicted labels rank first, although for some methods they are not the likeliest.
            others = np.argsort((top == codes[:, None]).all(axis=2), axis=1, kind="stable")[:, :-1]
            for rank, places in enumerate(others.T, 2):
                names = (f"{key}_{rank}" for key in keys)
                columns |= zip(names, self.sets.decode(top[rows, places]).T, strict=True)
                columns[f"probability_{rank}"] = probabilities[rows, places]
        return columns

    def _curves(
        self, precision: Any, given: np.ndarray | None
    ) -> dict[str, AcceptanceCurve | None]:
        is_for_sets = given is not None or set(
            precision if isinstance(precision, Mapping) else ()
        ) - {"all"}
        for part in ["thresholds", "set thresholds"] if is_for_sets else ["thresholds"]:
            if reason := lacking(self.meta, part):
                raise UserError(f"{self.reader.name} {reason}")
        self._mind("strict thresholds")
        keys = [*self.sets.keys, "all"]
        if lacking(self.meta, "set thresholds"):
            return {"all": self.acceptance}
        if not self.thresholds:
            return dict.fromkeys(keys)
        if given is not None:
            if not find_spec("scipy"):  # the small installation lacks it
                raise UserError("A precision with given labels needs SciPy. Install `scipy`.")
            return dict(zip(keys, self.thresholds.given(given, self.sets.sizes), strict=True))
        by_set = map(self.thresholds.of_set, range(len(self.sets)))
        return dict(zip(keys, [*by_set, self.acceptance], strict=True))

    def _threshold(
        self, key: str, curve: AcceptanceCurve | None, precision: float, given: np.ndarray | None
    ) -> float:
        if key != "all" and given is not None and given[self.sets.keys.index(key)] != UNKNOWN:
            return -np.inf  # a given label is accepted, however unfamiliar the item
        scope = "" if given is None else " with these given labels"
        if curve is None:
            tested = "labels" if given is None else "items with the given labels"
            self._warn_once(f"had too few {tested} to be tested, so nothing is accepted.")
        elif (threshold := curve.threshold_for(precision)) is not None:
            return threshold
        elif key == "all":
            self._warn_once(
                f"cannot assure a precision of {precision:g} for {self.sets.all_labels}{scope}, so "
                f"`accepted` is false. The most that it can assure is {curve.most_assured:g}. "
                f"{curve.estimate(precision)}".strip()
            )
        elif len(self.sets) > 1:
            self._warn_once(
                f"can assure at most {curve.most_assured:g} for {self.sets.titles[key]}{scope}, "
                f"so `{accepted_column(key)}` is false. {curve.estimate(precision)}".strip()
            )
        return np.inf

    def _mind(self, part: str) -> None:
        if reason := lacking(self.meta, part):
            self._warn_once(reason)

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(f"{self.reader.name} {message}")


def accepted_column(key: str) -> str:
    return _of_set("accepted", key)


def _of_set(column: str, key: str) -> str:
    return column if key == "all" else f"{column}_{key}"


def is_new(meta: dict[str, Any], codes: np.ndarray) -> Any:
    """Whether a model's training lacked each row's combination; missing if it cannot tell."""
    if meta["pairs"] is None:
        return pd.array([None] * len(codes), "boolean")
    seen = set(map(tuple, meta["pairs"]))
    return pd.array([tuple(row) not in seen for row in codes.tolist()], "boolean")
