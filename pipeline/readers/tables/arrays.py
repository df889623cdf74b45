"""Formats whose columns carry a type: Parquet, ARFF, NumPy and MATLAB."""

from collections import Counter
from collections.abc import Collection
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.params.labels import TableFormat
from pipeline.readers.tables.encoding import read_text
from pipeline.readers.tables.grid import header_key, numbered

# What `dsml export` stores beside the per-row arrays.
_NOT_PER_ROW = ("columns", "classes_a", "classes_b")


def read_parquet(path: Path, form: TableFormat, wanted: Collection[str]) -> pd.DataFrame:
    frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    return numbered(frame.reset_index(drop=not any(frame.index.names)))


def read_arff(path: Path, form: TableFormat, wanted: Collection[str]) -> pd.DataFrame:
    import arff

    content = arff.load(StringIO(read_text(path, form.encoding), newline=None))
    return numbered(
        pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    )


def read_npz(path: Path, form: TableFormat, wanted: Collection[str]) -> pd.DataFrame:
    with np.load(path, allow_pickle=False) as arrays:
        return _from_arrays(path, dict(arrays), wanted)


def read_mat(path: Path, form: TableFormat, wanted: Collection[str]) -> pd.DataFrame:
    from scipy.io import loadmat
    from scipy.sparse import issparse

    arrays = {}
    for name, value in loadmat(path, squeeze_me=True).items():
        if not name.startswith("__"):
            arrays[name] = value.toarray() if issparse(value) else np.asarray(value)
    return _from_arrays(path, arrays, wanted)


def _from_arrays(
    path: Path, arrays: dict[str, np.ndarray], wanted: Collection[str]
) -> pd.DataFrame:
    """A vector is a column; a matrix X gives X_0, X_1, … unless `columns` names them."""
    names = np.atleast_1d(arrays.get("columns", [])).tolist()
    arrays = {k: v for k, v in arrays.items() if v.ndim and k not in _NOT_PER_ROW}
    if not arrays:
        raise UserError(f"{path} holds no arrays. It needs features and labels, a row per item.")
    keys = set(map(header_key, wanted))
    label_lengths = [len(array) for name, array in arrays.items() if header_key(name) in keys]
    n_rows = Counter(label_lengths or map(len, arrays.values())).most_common(1)[0][0]
    columns: list[tuple[str, Any]] = []
    for name, array in arrays.items():
        if len(array) != n_rows or array.ndim > 2:
            raise UserError(
                f"{path}: {name!r} has shape {array.shape}, but there are {n_rows:,} items. Store "
                "only vectors and matrices with a row per item; transpose or remove this one."
            )
        matrix = array.reshape(n_rows, -1)
        headers = (
            [name] if matrix.shape[1] == 1 else [f"{name}_{i}" for i in range(matrix.shape[1])]
        )
        if name == "X" and len(names) == len(headers):
            headers = [str(header).strip() for header in names]
        columns += zip(headers, matrix.T, strict=True)
    frame = pd.DataFrame({place: values for place, (_, values) in enumerate(columns)})
    return numbered(frame.set_axis([header for header, _ in columns], axis=1))
