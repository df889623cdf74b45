"""Predicting both labels for new files or table rows with a saved model."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dsml.labels import codes_of
from pipeline.errors import UserError
from pipeline.features.engine import features_of
from pipeline.features.extractors.base import Extractor
from pipeline.features.extractors.registry import make_extractor
from pipeline.features.extractors.table import table_features, table_options
from pipeline.models.fitting import FittedMethod
from pipeline.models.storage import load_fitted
from pipeline.readers.media import find_items
from pipeline.readers.tables.read import read_table
from pipeline.utils.console import warn

AnyPath = str | PathLike[str]


def load_model(
    path: AnyPath, *, trust: Collection[str] = (), options: dict[str, Any] | None = None
) -> "Model":
    """Open a .dsml file.

    `trust` names own code that the model may import. `options` overrides keys of its `features`
    block, such as `weights` that have moved, or a table's `encoding`.
    """
    return Model(Path(path), *load_fitted(Path(path), trust), trust, options or {})


@dataclass
class Model:
    path: Path
    fitted: FittedMethod
    meta: dict[str, Any]
    trust: Collection[str]
    options: dict[str, Any]

    @property
    def set_names(self) -> list[str]:
        return self.meta["set_names"]

    @property
    def class_names(self) -> list[list[str]]:
        return self.fitted.class_names

    def predict(self, paths: AnyPath | Iterable[AnyPath]) -> pd.DataFrame:
        """Predict for files, folders of files, or the rows of tables.

        A file that cannot be used keeps its row, with no labels and a reason in `problem`.
        """
        given = [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))
        if not given:
            raise UserError("Give at least one path to predict for.")
        if self.meta["features"]["extractor"] == "table":
            return pd.concat(
                [self._predict_table(path, len(given) > 1) for path in given], ignore_index=True
            )
        return self._predict_files(given)

    def predict_features(self, X: Any) -> pd.DataFrame:
        """Predict for unscaled feature rows: a DataFrame by name, an array in training's order."""
        if isinstance(X, pd.DataFrame):
            if set(self.meta["columns"]) <= set(X.columns):
                X = X[self.meta["columns"]]
            elif shared := [name for name in X.columns if name in self.meta["columns"]]:
                warn(f"only {len(shared):,} columns have training's names; all are read by place.")
        X = np.asarray(X, dtype=self.meta["dtype"])
        if X.ndim != 2 or X.shape[1] != len(self.fitted.scaler.fill):
            raise UserError(
                f"{self.path} takes rows of {len(self.fitted.scaler.fill)} features, not {X.shape}."
            )
        if self._missing == "error" and not np.isfinite(X).all():
            raise UserError(
                f"The features have missing values, and {self.path} was not trained to impute them."
            )
        prediction = self.fitted.predict(X)
        frame = pd.DataFrame(prediction.labels, columns=["a", "b"], dtype=str)
        for index, role in enumerate("ab"):
            codes = codes_of(self.class_names[index], frame[role])
            frame[f"probability_{role}"] = prediction.probabilities[index][np.arange(len(X)), codes]
        return frame.assign(probability=prediction.confidence)

    @property
    def _missing(self) -> str:
        return self.meta["features"].get("missing", "error")

    def _predict_table(self, path: Path, name_the_file: bool) -> pd.DataFrame:
        # How the training table was encoded says nothing about this one.
        options = table_options({"missing": self._missing, **self.options})
        columns, id_column = self.meta["columns"], self.meta["features"]["id"]
        table = read_table(path, options, columns)
        if id_column and table.has(id_column):
            options = options.model_copy(update={"id": id_column})
        found = table_features(table, options, columns)
        ids = [f"{path}:{id_}" if name_the_file else id_ for id_ in found.ids]
        return (
            self.predict_features(found.values)
            .set_axis(pd.Index(ids, name="id"))
            .reset_index()
            .assign(problem="")
        )

    def _predict_files(self, paths: list[Path]) -> pd.DataFrame:
        extractor = self._extractor()
        files = {
            (path / id_ if path.is_dir() else path.with_name(id_)).as_posix(): file
            for path in paths
            for id_, file in find_items(path, extractor.suffixes).items()
        }
        X, skipped = features_of(extractor, files)
        for id_, reason in skipped.items():
            warn(f"{id_}: {reason}")
        if len(skipped) == len(files):
            raise UserError("None of the files can be used; the reasons are above.")
        frame = self.predict_features(X).set_axis([id_ for id_ in files if id_ not in skipped])
        frame = frame.reindex(pd.Index(list(files), name="id")).reset_index()
        return frame.assign(problem=[skipped.get(id_, "") for id_ in files])

    def _extractor(self) -> Extractor:
        settings, identity = self.meta["features"], self.meta["identity"]
        if "device" in settings and "device" not in identity:
            settings = settings | {"device": "auto"}
        try:
            extractor = make_extractor(
                settings | self.options, allow_own_code=settings["extractor"] in self.trust
            )
            changed = extractor.changes_since(identity)
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from error
        if changed:
            raise UserError(
                f"{self.path} was trained on other features than {extractor.name} gives here: "
                f"its {', '.join(changed)} changed. Restore that, or train again."
            )
        return extractor
