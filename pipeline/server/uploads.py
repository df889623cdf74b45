"""Answering one request of `dsml serve`. Its files lie in a scratch folder meanwhile."""

import json
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, field_validator

from pipeline.errors import UserError
from pipeline.inference.features import FromFiles
from pipeline.inference.predictor import Predictor
from pipeline.utils.messages import muted

Row = dict[str, Any] | list[Any]


class Question(BaseModel):
    """`rows` are a table model's inputs, or the extra columns of each upload, in their order."""

    model_config = ConfigDict(extra="forbid")

    rows: list[Row] = []
    top_k: int = 1
    precision: float | None = None
    given: dict[str, str | int] | None = None

    @field_validator("rows", "given", mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        """A form's fields are text: JSON, or `a=Audi` as for the command."""
        if not isinstance(value, str):
            return value
        return json.loads(value) if value.startswith(("[", "{")) else dict([value.split("=", 1)])


def row_columns(model: Predictor) -> list[str]:
    """The columns that each of `rows` must have."""
    if not isinstance(model._features, FromFiles):
        return model.meta["columns"]
    return [name for block in _table_blocks(model) for name in block["columns"]]


def answer(
    model: Predictor, question: Question, files: Sequence[tuple[str, IO[bytes]]]
) -> list[dict[str, Any]]:
    asked, columns = question.model_dump(exclude={"rows"}), row_columns(model)
    takes_files, n_rows = isinstance(model._features, FromFiles), len(question.rows)
    if takes_files and (not files or n_rows != (len(files) if columns else 0)):
        rows = f", and in `rows` the columns {columns} of each" if columns else ", and no `rows`"
        raise UserError(f"Send uploads in the field `files`{rows}.")
    if not takes_files and bool(files) == bool(n_rows):
        raise UserError("Send either `rows`, or tables as uploads in the field `files`.")
    with muted(), TemporaryDirectory() as scratch:
        model._request(**asked)
        paths = [_store(number, *file, Path(scratch)) for number, file in enumerate(files)]
        if takes_files:
            frame = _of_media(model, paths, question.rows, asked)
            frame["id"] = [name for name, _ in files]
        elif files:
            parts = [
                _of_table(model, path, name, asked)
                for path, (name, _) in zip(paths, files, strict=True)
            ]
            frame = pd.concat(parts, ignore_index=True)
        else:
            frame = _of_rows(model, question.rows, asked)
    if "accepted" in frame:
        frame["accepted"] = frame["accepted"].fillna(False)
    return json.loads(frame.to_json(orient="records"))


def _table_blocks(model: Predictor) -> list[dict[str, Any]]:
    return [block for block in model._features.blocks if block["settings"]["extractor"] == "table"]


def _store(number: int, name: str, content: IO[bytes], folder: Path) -> Path:
    """Of the name that the client gave, only a plain extension is used."""
    suffix = re.search(r"(\.[A-Za-z0-9]{1,8}){1,2}\Z", name)
    with (path := folder / f"{number}{suffix[0] if suffix else ''}").open("wb") as file:
        shutil.copyfileobj(content, file)
    return path


def _numbers(model: Predictor, rows: list[Row]) -> tuple[dict[int, list[float]], dict[int, str]]:
    """Return the usable rows and the problems of the others, each by its place."""
    columns, usable, problems = row_columns(model), {}, {}
    for place, row in enumerate(rows):
        try:
            cells = [row[name] for name in columns] if isinstance(row, dict) else row
            values = np.array(cells, dtype=np.float64).reshape(len(columns))
        except KeyError as error:
            problems[place] = f"it lacks the column {error}"
        except (TypeError, ValueError, OverflowError):
            problems[place] = f"it must be {len(columns)} numbers"
        else:
            if (np.abs(values) > np.finfo(np.float32).max).any():
                problems[place] = "a value is too large"
            elif np.isnan(values).any() and not model._features.is_imputed:
                problems[place] = "a value is missing"
            else:
                usable[place] = values.tolist()
    return usable, problems


def _of_rows(model: Predictor, rows: list[Row], asked: dict[str, Any]) -> pd.DataFrame:
    usable, problems = _numbers(model, rows)
    X = list(usable.values()) or np.zeros((1, len(row_columns(model))))
    frame = model.predict_features(X, **asked)[: len(usable)].set_axis(list(usable))
    frame, id_column = frame.reindex(range(len(rows))), model.meta["features"].get("id")
    ids = [
        row.get(id_column, place) if isinstance(row, dict) else place
        for place, row in enumerate(rows)
    ]
    frame.insert(0, "id", list(map(str, ids)))
    frame.insert(6, "problem", [problems.get(place, "") for place in frame.index])
    return frame


def _of_media(
    model: Predictor, paths: list[Path], rows: list[Row], asked: dict[str, Any]
) -> pd.DataFrame:
    usable, problems = _numbers(model, rows)
    table = paths[0].with_name("rows.csv") if rows else None
    if table:
        values = [usable.get(place, [0.0] * len(row_columns(model))) for place in range(len(rows))]
        names = {
            block["settings"].get("file_column", "file_name") for block in _table_blocks(model)
        }
        cells = pd.DataFrame(values, columns=row_columns(model))
        cells.assign(**{name: [p.name for p in paths] for name in names}).to_csv(table, index=False)
    frame = model.predict(paths, table=table, **asked)
    frame["problem"] = frame["problem"].str.replace(f"{paths[0].parent}/", "")
    frame = frame.drop(index=list(problems)).reindex(frame.index)
    return frame.fillna({"problem": pd.Series(problems, dtype=str)})


def _of_table(model: Predictor, path: Path, name: str, asked: dict[str, Any]) -> pd.DataFrame:
    try:
        frame = model.predict(path, **asked)
    except UserError as error:
        return _of_rows(model, [[]], asked).assign(
            id=name, problem=str(error).replace(str(path), name)
        )
    return frame.assign(id=name + ":" + frame["id"])
