"""Computing, for new files and rows, the features that a saved model was trained on."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.errors import UserError, examples
from pipeline.features.engine import features_of, uncached_features_of
from pipeline.features.extra_columns import read_extra_columns
from pipeline.features.extractors.base import Extractor
from pipeline.features.extractors.registry import make_extractor
from pipeline.features.tables import row_key, table_features, table_options
from pipeline.inference.inputs import as_files, as_list
from pipeline.readers.tables.read import read_table
from pipeline.readers.tables.table import Table
from pipeline.utils.files import file_sha256
from pipeline.utils.messages import warn


class Inputs(NamedTuple):
    ids: list[str]
    X: np.ndarray  # of the usable inputs
    problems: list[str]
    hashes: list[str]  # of each usable input's file or row


@dataclass
class ModelFeatures:
    path: Path  # of the model, for messages
    meta: dict[str, Any]
    trust: Collection[str]
    options: dict[str, Any]
    root: Path  # the workspace, in which a user's own extractor may lie
    cache: bool = True

    @property
    def blocks(self) -> list[dict[str, Any]]:
        only = {"settings": self.meta["features"], "identity": self.meta.get("identity")}
        return self.meta.get("views") or [only]

    @property
    def is_imputed(self) -> bool:
        return any(block["settings"].get("missing") == "impute" for block in self.blocks)

    def column_ranges(self) -> list[tuple[slice, bool]]:
        """For each `features` block, its columns and whether they come from a table."""
        ranges, start = [], 0
        for block in self.blocks:
            stop = start + len(block.get("columns") or self.meta["columns"])
            ranges.append((slice(start, stop), block["settings"]["extractor"] == "table"))
            start = stop
        return ranges

    def _check_table(self, table: Any) -> None:
        if table and all(block["settings"]["extractor"] != "table" for block in self.blocks[1:]):
            raise UserError(
                f"{self.path} takes no extra columns. Leave out --table (in Python, table=)."
            )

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


@dataclass
class FromFiles(ModelFeatures):
    _extractors: dict[int, Extractor] = field(default_factory=dict)

    @property
    def suffixes(self) -> tuple[str, ...]:
        return self.extractor().suffixes

    def read(self, paths: Any, table: Any) -> Inputs:
        self._check_table(table)
        suffixes = self.suffixes
        with TemporaryDirectory() as scratch:
            listed = as_files(as_list(paths, ".wav" in suffixes), suffixes, Path(scratch))
            # An id may repeat, and two open files may even share a name.
            keys = {file: id_ for id_, file in listed}
            if len(set(keys.values())) < len(keys):
                keys = {file: str(file) for file in keys}
            files = {key: file for file, key in keys.items()}
            X, skipped = self.of_files(files, Path(table) if table else None)
            hashes = [file_sha256(file) for _, file in listed if keys[file] not in skipped]
        row_of = {key: row for row, key in enumerate(key for key in files if key not in skipped)}
        problems = [skipped.get(keys[file], "") for _, file in listed]
        ids = [id_ for id_, _ in listed]
        for id_, problem in zip(ids, problems, strict=True):
            if problem:
                warn(f"{id_}: {problem}")
        rows = [row_of[keys[file]] for _, file in listed if keys[file] in row_of]
        return Inputs(ids, X[rows], problems, hashes)

    def extractor(self, number: int = 0) -> Extractor:
        """The extractor of a block, checked against the one that training used."""
        if number in self._extractors:
            return self._extractors[number]
        settings, identity = self.blocks[number]["settings"], self.blocks[number]["identity"]
        if "device" in settings and "device" not in identity:
            settings = settings | {"device": "auto"}
        try:
            extractor = make_extractor(
                settings | self._options_for(number),
                self.root,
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
        for number, block in enumerate(self.blocks):
            if block["settings"]["extractor"] == "table":
                rows = self._extra_columns(number, list(files), table)
                failed = {id_: f"no row in {table}" for id_ in files if id_ not in rows}
            else:
                compute = features_of if self.cache else uncached_features_of
                X, failed = compute(self.extractor(number), files)
                rows = dict(zip((id_ for id_ in files if id_ not in failed), X, strict=True))
            parts.append(rows)
            skipped = failed | skipped
        usable = [id_ for id_ in files if id_ not in skipped]
        return np.array([np.concatenate([rows[id_] for rows in parts]) for id_ in usable]), skipped

    def _options_for(self, number: int) -> dict[str, Any]:
        """A plain key is for the first block, and `2.weights` is the second block's `weights`."""
        keys = {key: key.rpartition(".") for key in self.options}
        return {
            name: self.options[key]
            for key, (block, _, name) in keys.items()
            if (block or "1") == str(number + 1)
        }

    def _extra_columns(self, number: int, ids: list[str], table: Path | None) -> dict[str, Any]:
        block = self.blocks[number]
        if table is None:
            raise UserError(
                f"{self.path} also needs the columns {examples(block['columns'])} for each file. "
                "Give a table of them with --table (in Python, table=...)."
            )
        kept = {
            k: v for k, v in block["settings"].items() if k in ("table", "file_column", "missing")
        }
        settings = kept | self._options_for(number)
        with _advising_options(f"{number + 1}."):
            return read_extra_columns(settings, table, ids, Path(), columns=block["columns"])[1]


class FromTables(ModelFeatures):
    def read(self, paths: Any, table: Any) -> Inputs:
        self._check_table(table)
        paths = as_list(paths, takes_audio=False)
        if not all(isinstance(path, str | PathLike) for path in paths):
            raise UserError(f"{self.path} takes table files. For rows, call `predict_features`.")
        ids, parts = [], []
        for path in map(Path, paths):
            with _advising_options():
                own_ids, X = self.of_table(path)
            ids += [f"{path}:{id_}" if len(paths) > 1 else id_ for id_ in own_ids]
            parts.append(X)
        X = np.vstack(parts)
        return Inputs(ids, X, [""] * len(ids), list(map(row_key, X)))

    def of_table(self, path: Path) -> tuple[list[str], np.ndarray]:
        # The training table's encoding and delimiter say nothing about this one's.
        options = table_options(
            {"missing": "impute" if self.is_imputed else "error"} | self.options
        )
        columns, id_column = self.meta["columns"], self.meta["features"].get("id")
        table = read_table(path, options, columns)
        if id_column and table.has(id_column):
            options = options.model_copy(update={"id": id_column})
        found = table_features(table, options, columns)
        return found.ids, found.values


@contextmanager
def _advising_options(prefix: str = "") -> Iterator[None]:
    """The table readers advise keys of params.yaml and flags of `add`. Here those are options."""
    try:
        yield
    except UserError as error:
        text = re.sub(
            r"Correct it, list the column.*", "Correct it, or remove that row.", str(error)
        )
        text = re.sub(
            r"--(encoding|delimiter|decimal|sheet|header|file-column)\b",
            lambda flag: f"--option {prefix}{flag[1].replace('-', '_')}=…",
            text,
        )
        raise UserError(text) from error


def model_features(path: Path, meta: dict[str, Any], *others: Any) -> FromFiles | FromTables:
    kind = FromTables if meta["features"]["extractor"] == "table" else FromFiles
    return kind(path, meta, *others)
