"""A data set as arrays: its table joined to its features."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.formats.features import FeatureSet, read_features
from pipeline.formats.folds import Folds
from pipeline.formats.versions import read_frame

COPY_ROWS = 4096


@dataclass
class LabelledData:
    """Unpacks as `X, y, ids, class_names`."""

    features: FeatureSet
    table: pd.DataFrame
    set_names: list[str]
    class_names: list[list[str]]

    def __iter__(self) -> Any:
        return iter((self.X, self.y, self.ids, self.class_names))

    @cached_property
    def X(self) -> np.ndarray:
        """Memory-mapped. If some items have no labels, the map is of a temporary copy."""
        everything, rows = self.features.X, self.table["row"].to_numpy()
        if np.array_equal(rows, np.arange(len(everything))):
            return everything
        with TemporaryFile() as file:
            for start in range(0, len(rows), COPY_ROWS):
                file.write(everything[rows[start : start + COPY_ROWS]].tobytes())
            file.flush()
            return np.memmap(file, everything.dtype, "r", shape=(len(rows), everything.shape[1]))

    @cached_property
    def y(self) -> np.ndarray:
        return self.table[["a", "b"]].to_numpy(dtype=object)

    @property
    def ids(self) -> np.ndarray:
        return self.table["id"].to_numpy(dtype=object)

    @property
    def groups(self) -> np.ndarray | None:
        return self._optional("group")

    @property
    def split(self) -> np.ndarray | None:
        """ "train" or "test" for each row, if the data set has a fixed split."""
        return self._optional("split")

    @property
    def columns(self) -> list[str]:
        return self.features.meta["columns"]

    def rows(self, which: np.ndarray) -> np.ndarray:
        """The features of some rows, in memory."""
        return np.asarray(self.features.X[self.table["row"].to_numpy()[which]])

    def _optional(self, column: str) -> np.ndarray | None:
        return self.table[column].to_numpy(dtype=object) if column in self.table else None


def read_dataset(path: Path, feature_folder: Path) -> LabelledData:
    """Open the table at `path` together with its features."""
    table, meta = read_frame("table", path)
    features = read_features(feature_folder)
    rows = table["row"].to_numpy()
    if (
        rows.max() >= len(features.ids)
        or [features.ids[row] for row in rows] != table["id"].tolist()
    ):
        raise UserError(f"{path} belongs to other features than those in place. Run `dvc repro`.")
    return LabelledData(features, table, meta["set_names"], meta["class_names"])


@dataclass
class DatasetFiles:
    """Where a data set and its folds are stored."""

    table: Path
    features: Path
    folds: Path

    def open(self) -> tuple[LabelledData, Folds]:
        return read_dataset(self.table, self.features), Folds.read(self.folds)
