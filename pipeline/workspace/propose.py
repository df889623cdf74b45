"""The `features` and `labels` blocks that `dsml add` proposes for a folder or a table."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.labels.guess_paths import guess_pattern
from pipeline.labels.guess_tables import (
    choose_two,
    file_column,
    find_label_tables,
    label_like_columns,
    split_column,
)
from pipeline.labels.rules import TEST_NAMES, TRAIN_NAMES
from pipeline.params.labels import TableFormat
from pipeline.readers.media import AUDIO_SUFFIXES, IMAGE_SUFFIXES, with_suffix
from pipeline.readers.tables.read import read_table
from pipeline.readers.tables.table import Table
from pipeline.utils.files import is_within, list_files
from pipeline.utils.patterns import PathPattern
from pipeline.workspace.options import parse_options

DEFAULT_EXTRACTORS = {"resnet18": IMAGE_SUFFIXES, "logmel": AUDIO_SUFFIXES}


@dataclass
class AddRequest:
    name: str
    path: Path
    a: str | None
    b: str | None
    pattern: str | None
    regex: str | None
    table: Path | None
    file_column: str | None
    join: Path | None
    key: str | None
    group: str | None
    split: str | None
    rename: list[str] | None
    min_count: int | None
    encoding: str | None
    sheet: str | None
    extractor: str | None
    options: list[str] | None
    max_lost: float | None
    dry_run: bool

    def given(self, *flags: str) -> dict[str, Any]:
        return {flag: getattr(self, flag) for flag in flags if getattr(self, flag) is not None}


def propose_blocks(request: AddRequest) -> tuple[dict[str, Any], dict[str, Any]]:
    features, labels = _for_folder(request) if request.path.is_dir() else _for_table(request)
    return features | parse_options(request.options), labels | request.given("group", "split")


def _for_table(request: AddRequest) -> tuple[dict[str, Any], dict[str, Any]]:
    form = request.given("encoding", "sheet")
    named = list(request.given("a", "b").values())
    table = read_table(request.path, TableFormat(**form), [] if request.join else named)
    features: dict[str, Any] = {"extractor": request.extractor or "table", **form}
    if table.has("id") and table.text("id").is_unique:
        features["id"] = table.find("id")
    found = split_column(table)
    if found and not request.split:
        request.split = found
    return features, _with_sets(
        request, {}, label_like_columns(table), table.columns, request.path.parent
    )


def _for_folder(request: AddRequest) -> tuple[dict[str, Any], dict[str, Any]]:
    files = list_files(request.path)
    extractor, items = _extractor_and_items(request, files)
    tables, labels = _label_tables(request, files, items), request.given("pattern", "regex")
    if _one_per_split(tables, request.path):
        labels["pattern"] = "{split}/**"
    if not tables and not labels:
        labels["pattern"] = guess_pattern(request.path, items, request.a, request.b)
    columns = (
        PathPattern(next(iter(labels.values())), regex="regex" in labels).names if labels else []
    )
    likely = [name for name in columns if name != "split"]
    if "split" in columns:
        request.split = request.split or "split"
    if tables:
        column = _file_column(request, tables[0], items)
        name = _relative(tables[0].path, request.path)
        labels["table"] = re.sub("[^/]+/", "*/", name) if len(tables) > 1 else name
        labels |= request.given("encoding", "sheet")
        labels |= {} if column == "file_name" else {"file_column": column}
        request.split = request.split or split_column(tables[0])
        columns += [name for name in tables[0].columns if name != column]
        likely += [name for name in label_like_columns(tables[0]) if name != column]
    return {"extractor": extractor}, _with_sets(request, labels, likely, columns, request.path)


def _extractor_and_items(request: AddRequest, files: list[str]) -> tuple[str, list[str]]:
    by_extractor = {
        name: with_suffix(files, suffixes) for name, suffixes in DEFAULT_EXTRACTORS.items()
    }
    default = max(by_extractor, key=lambda name: len(by_extractor[name]))
    items = by_extractor[default] or (files if request.extractor else [])
    if not items:
        raise UserError(
            f"{request.path} has no images or audio. For a table of features, name the file itself."
        )
    return request.extractor or default, items


def _label_tables(request: AddRequest, files: list[str], items: list[str]) -> list[Table]:
    form = TableFormat(**request.given("encoding", "sheet"))
    from_paths = bool(request.given("pattern", "regex"))
    if request.table:
        named = request.given("a", "b", "file_column").values()
        wanted = [] if from_paths or request.join else named
        return [read_table(_locate(request.table, request.path), form, wanted)]
    if from_paths:
        return []
    return find_label_tables(request.path, files, items, form, request.file_column)


def _one_per_split(tables: list[Table], folder: Path) -> bool:
    """Whether they lie as train/metadata.csv and test/metadata.csv do."""
    places = {table.path.parent.name.lower() for table in tables}
    both = places & set(TEST_NAMES) and places & set(TRAIN_NAMES)
    return bool(both) and tables[0].path.parent.parent == folder


def _file_column(request: AddRequest, table: Table, items: list[str]) -> str:
    column = request.file_column or file_column(table, items)
    if column is None:
        raise UserError(
            f"No column of {table.path} names files like {items[0]!r}. Name it with --file-column."
        )
    return column


def _with_sets(
    request: AddRequest, labels: dict[str, Any], likely: list[str], columns: list[str], folder: Path
) -> dict[str, Any]:
    if request.join:
        table = read_table(_locate(request.join, folder), None, list(request.given("key").values()))
        shared = [request.key] if request.key else [name for name in columns if table.has(name)]
        if len(shared) != 1:
            raise UserError(f"Name the column that joins {table.path} to the items with --key.")
        labels["join"] = {"table": _relative(table.path, folder), "key": shared[0]}
        added = [name for name in table.columns if name != table.find(shared[0])]
        likely, columns = [name for name in likely if name != shared[0]] + added, columns + added
    others = [name for name in likely if name not in (request.group, request.split)]
    a, b = choose_two(request.a, request.b, others, columns)
    return labels | {"a": a, "b": b}


def _locate(table: Path, folder: Path) -> Path:
    return table if table.exists() or not (folder / table).exists() else folder / table


def _relative(table: Path, folder: Path) -> str:
    if table.is_absolute() and not is_within(table, folder):
        return str(table)
    return Path(os.path.relpath(table.resolve(), folder.resolve())).as_posix()
