"""`dsml add`."""

import os
import re
from contextlib import redirect_stderr
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from pipeline.commands.check import label_dataset, show_classes
from pipeline.commands.options import parse_options, split_assignment
from pipeline.console import printable, say
from pipeline.errors import UserError, suggestion
from pipeline.files import is_within, list_files, write_text
from pipeline.labels.guess_paths import guess_pattern
from pipeline.labels.guess_tables import (
    choose_two,
    file_column,
    find_label_tables,
    label_like_columns,
    split_column,
)
from pipeline.labels.rules import TEST_NAMES, TRAIN_NAMES
from pipeline.params.edit import to_yaml, with_entry
from pipeline.params.labels import TableFormat
from pipeline.params.load import PARAMS_FILE, parse_params, read_params_text
from pipeline.params.schema import check_name
from pipeline.patterns import PathPattern
from pipeline.readers.media import AUDIO_SUFFIXES, IMAGE_SUFFIXES, with_suffix
from pipeline.readers.tables.read import read_table
from pipeline.workspace.validate import validate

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


def add_dataset(request: AddRequest) -> None:
    text = read_params_text()
    try:
        check_name(request.name)
    except ValueError as error:
        raise UserError(str(error)) from None
    if request.name in parse_params(text).datasets:
        raise UserError(
            f"params.yaml has a data set {request.name!r} already. Edit it, or choose another name."
        )
    if not request.path.exists():
        raise UserError(f"{request.path} does not exist. Check the path.")
    features, labels = _for_folder(request) if request.path.is_dir() else _for_table(request)
    path = request.path.resolve()
    block: dict[str, Any] = {
        "path": str(
            path.relative_to(Path.cwd().resolve()) if is_within(path, Path.cwd()) else request.path
        ),
        "features": features | parse_options(request.options),
        "labels": labels | request.given("group", "split"),
        **request.given("max_lost"),
    }
    params = parse_params(with_entry(text, "datasets", request.name, block))
    validate(params)
    if request.rename or request.min_count:
        with redirect_stderr(StringIO()):  # the warnings come below, once the rules apply
            class_names = label_dataset(params.dataset(request.name)).class_names
        _add_rules(request, block["labels"], class_names)
    text = with_entry(text, "datasets", request.name, block)
    params = parse_params(text)
    show_classes(request.name, label_dataset(params.dataset(request.name)), params.evaluation.folds)
    print("\n" + printable(to_yaml({request.name: block})), flush=True)
    if not request.dry_run:
        write_text(PARAMS_FILE.resolve(), text)
        say("Added this to params.yaml. Edit it there if need be, then run `dvc repro`.")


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
    by_extractor = {
        name: with_suffix(files, suffixes) for name, suffixes in DEFAULT_EXTRACTORS.items()
    }
    default = max(by_extractor, key=lambda name: len(by_extractor[name]))
    items = by_extractor[default] or (files if request.extractor else [])
    if not items:
        raise UserError(
            f"{request.path} has no images or audio. For a table of features, name the file itself."
        )
    features = {"extractor": request.extractor or default}
    labels = request.given("pattern", "regex")
    form = request.given("encoding", "sheet")
    tables = []
    if request.table:
        wanted = [] if labels or request.join else request.given("a", "b", "file_column").values()
        tables = [read_table(_locate(request.table, request.path), TableFormat(**form), wanted)]
    elif not labels:
        tables = find_label_tables(
            request.path, files, items, TableFormat(**form), request.file_column
        )
    table, places = next(iter(tables), None), {t.path.parent.name.lower() for t in tables}
    if (
        places & set(TEST_NAMES)
        and places & set(TRAIN_NAMES)
        and table
        and table.path.parent.parent == request.path
    ):
        labels["pattern"] = "{split}/**"
    if not table and not labels:
        labels["pattern"] = guess_pattern(request.path, items, request.a, request.b)
    columns = (
        PathPattern(next(iter(labels.values())), regex="regex" in labels).names if labels else []
    )
    likely = [name for name in columns if name != "split"]
    if "split" in columns:
        request.split = request.split or "split"
    if table:
        column = request.file_column or file_column(table, items)
        if column is None:
            raise UserError(
                f"No column of {table.path} names files like {items[0]!r}. Name it with "
                "--file-column."
            )
        name = _relative(table.path, request.path)
        labels |= {"table": re.sub("[^/]+/", "*/", name) if len(tables) > 1 else name, **form}
        labels |= {} if column == "file_name" else {"file_column": column}
        request.split = request.split or split_column(table)
        columns += [name for name in table.columns if name != column]
        likely += [name for name in label_like_columns(table) if name != column]
    return features, _with_sets(request, labels, likely, columns, request.path)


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


def _add_rules(request: AddRequest, labels: dict[str, Any], class_names: list[list[str]]) -> None:
    renames = dict(split_assignment("--rename", text) for text in request.rename or [])
    everything = [*class_names[0], *class_names[1]]
    for old in renames.keys() - everything:
        raise UserError(f"--rename: no item has the label {old!r}. {suggestion(old, everything)}")
    for role, classes in zip("ab", class_names, strict=True):
        own = {old: new for old, new in renames.items() if old in classes}
        if rules := ({"rename": own} if own else {}) | request.given("min_count"):
            labels[role] = {"column": labels[role], **rules}


def _locate(table: Path, folder: Path) -> Path:
    return table if table.exists() or not (folder / table).exists() else folder / table


def _relative(table: Path, folder: Path) -> str:
    if table.is_absolute() and not is_within(table, folder):
        return str(table)
    return Path(os.path.relpath(table.resolve(), folder.resolve())).as_posix()
