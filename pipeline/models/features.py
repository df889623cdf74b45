"""Computing, for new files and rows, the features that a saved model was trained on."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import UserError, examples
from pipeline.features.engine import features_of
from pipeline.features.extractors.base import Extractor
from pipeline.features.extractors.registry import make_extractor
from pipeline.features.extractors.table import table_features, table_options
from pipeline.readers.tables.read import read_table
from pipeline.readers.tables.table import Table
from pipeline.views.columns import read_extra_columns


@dataclass
class ModelFeatures:
    path: Path  # of the model, for messages
    meta: dict[str, Any]
    trust: Collection[str]
    options: dict[str, Any]
    _extractors: dict[int, Extractor] = field(default_factory=dict)

    @property
    def views(self) -> list[dict[str, Any]]:
        only = {"settings": self.meta["features"], "identity": self.meta.get("identity")}
        return self.meta.get("views") or [only]

    @property
    def is_table(self) -> bool:
        return self.meta["features"]["extractor"] == "table"

    @property
    def is_imputed(self) -> bool:
        return any(view["settings"].get("missing") == "impute" for view in self.views)

    def extractor(self, number: int = 0) -> Extractor:
        """The extractor of a view, checked against the one that training used."""
        if number in self._extractors:
            return self._extractors[number]
        settings, identity = self.views[number]["settings"], self.views[number]["identity"]
        if "device" in settings and "device" not in identity:
            settings = settings | {"device": "auto"}
        try:
            extractor = make_extractor(
                settings | self._options_for(number),
                allow_own_code=settings["extractor"] in self.trust,
                trained_with=identity,
            )
            changed = extractor.changes_since(identity)
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from error
        if changed:
            raise UserError(
                f"{self.path} was trained on other features than {extractor.name} gives here: "
                f"its {', '.join(changed)} changed. Restore that, or train again."
            )
        # Keep the extractor, since hashing its weights takes longer than one prediction. A user's
        # own extractor is not kept, because its source may change.
        if "source" not in identity:
            self._extractors[number] = extractor
        return extractor

    def of_files(
        self, files: dict[str, Path], table: Path | None
    ) -> tuple[np.ndarray, dict[str, str]]:
        """Return a row for each usable file, in order, and the reasons for the others."""
        parts = []
        skipped: dict[str, str] = {}
        for number, view in enumerate(self.views):
            if view["settings"]["extractor"] == "table":
                rows = self._extra_columns(number, list(files), table)
                failed = {id_: f"no row in {table}" for id_ in files if id_ not in rows}
            else:
                X, failed = features_of(self.extractor(number), files)
                rows = dict(zip((id_ for id_ in files if id_ not in failed), X, strict=True))
            parts.append(rows)
            skipped = failed | skipped
        usable = [id_ for id_ in files if id_ not in skipped]
        return np.array([np.concatenate([rows[id_] for rows in parts]) for id_ in usable]), skipped

    def of_table(self, path: Path) -> tuple[list[str], np.ndarray]:
        # The training table's encoding and delimiter say nothing about this one's.
        options = table_options(
            {"missing": "impute" if self.is_imputed else "error"} | self.options
        )
        columns, id_column = self.meta["columns"], self.meta["features"]["id"]
        table = read_table(path, options, columns)
        if id_column and table.has(id_column):
            options = options.model_copy(update={"id": id_column})
        found = table_features(table, options, columns)
        return found.ids, found.values

    def of_rows(self, X: Any) -> np.ndarray:
        """A DataFrame's columns are matched by name, as a file's are, unless they are numbered."""
        columns = self.meta["columns"]
        if isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1])):
            table = Table(Path("The DataFrame"), X.rename(columns=str))
            if absent := [name for name in columns if not table.has(name)]:
                raise UserError(
                    f"The DataFrame lacks the columns {examples(absent)} that {self.path} was "
                    "trained on. Name them so, or pass `.to_numpy()` to read them by position."
                )
            X = table.cells[list(map(table.find, columns))]
        try:
            X = np.asarray(X, dtype=self.meta["dtype"])
        except (TypeError, ValueError) as error:
            raise UserError(f"The features must all be numbers: {error}.") from None
        if X.ndim != 2 or X.shape[1] != len(columns) or not len(X):
            raise UserError(f"{self.path} takes rows of {len(columns)} features, not {X.shape}.")
        if not self.is_imputed and not np.isfinite(X).all():
            raise UserError(
                f"The features have missing values, and {self.path} was not trained to impute them."
            )
        return X

    def _options_for(self, number: int) -> dict[str, Any]:
        """A plain key is for the first view, and `2.weights` is the second view's `weights`."""
        keys = {key: key.rpartition(".") for key in self.options}
        return {
            name: self.options[key]
            for key, (view, _, name) in keys.items()
            if (view or "1") == str(number + 1)
        }

    def _extra_columns(self, number: int, ids: list[str], table: Path | None) -> dict[str, Any]:
        view = self.views[number]
        if table is None:
            raise UserError(
                f"{self.path} also needs the columns {examples(view['columns'])} for each file. "
                "Give a table of them with --table (in Python, table=...)."
            )
        kept = {
            k: v for k, v in view["settings"].items() if k in ("table", "file_column", "missing")
        }
        settings = kept | self._options_for(number)
        return read_extra_columns(settings, table, ids, Path(), columns=view["columns"])[1]
