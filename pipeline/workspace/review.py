"""`dsml review` and `dsml next`: choosing items for a person to look at, and listing them."""

import csv
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.evaluation.next_items import pick_items
from pipeline.evaluation.review import doubt_table, label_doubt
from pipeline.formats.dataset import LabelledData
from pipeline.formats.spreadsheet import from_text, needs_bom, write_csv
from pipeline.params.load import load_params
from pipeline.params.schema import Dataset
from pipeline.readers.tables.read import read_table
from pipeline.report.previews import SHOWN_COLUMNS, Preview, file_previews, row_previews
from pipeline.report.review_page import ReviewPage
from pipeline.utils.console import say, warn
from pipeline.utils.files import is_within
from pipeline.workspace import layout
from pipeline.workspace.datasets import load_dataset, load_out_of_fold
from pipeline.workspace.options import check_output
from pipeline.workspace.predict import open_model

PAGES = Path("data/review")
# Endings of the reasons in left_out.csv for items that have labels, which the user filtered out.
_FILTERED = ("is filtered out", "is outside the bins", "is below the minimum count")


def review_labels(name: str, out: Path | None) -> None:
    """List a data set's items, most doubtful first: in the CSV file `out`, or else on a page."""
    dataset = load_params().dataset(name)
    if out:
        check_output(out, (".csv",))
    data, held_out = load_dataset(name), load_out_of_fold(name)
    _warn_without_probabilities(dataset, held_out.confidence)
    given = data.y[held_out.rows]
    doubt = label_doubt(held_out.codes, held_out.probabilities, held_out.given_probability)
    items = doubt_table(held_out.ids, given, held_out.labels, doubt)
    n_disputed = (pd.notna(given) & (given != held_out.labels)).any(axis=1).sum()
    say(f"{name}: the model disagrees with the labels of {n_disputed:,} of {len(items):,} items.")
    if out:
        _write_table(items, out)
        return
    if dataset.is_table:
        rows = data.table["row"].to_numpy()[held_out.rows[items.index]]
        previews = row_previews(data.features.X[rows, :SHOWN_COLUMNS], data.columns)
    else:
        previews = _previews(data, [dataset.folder / id_ for id_ in items["id"]], name)
    _write_page(name, "review", data, items, previews, _how_to_apply(name, dataset))


def propose_next(
    name: str, path: Path, count: int, out: Path | None, table: Path | None = None
) -> None:
    """List the `count` unlabelled items of `path` that are most worth labelling."""
    dataset = load_params().dataset(name)
    if out:
        check_output(out, (".csv",), [path, *filter(None, [table])])
    data = load_dataset(name)
    model = open_model(name, [], {})
    found, X = model.features([path], table=table)
    if not found:
        raise UserError(f"None of the files in {path} can be used; the reasons are above.")
    ids = np.array([_item_id(dataset, path, id_) for id_ in found], dtype=object)
    new = np.flatnonzero(~_is_labelled(name, data, ids, X))
    if not len(new):
        raise UserError(f"All {len(ids):,} items of {path} have labels already. Give new ones.")
    predicted = model.predict_features(X[new])
    confidence = predicted["probability"].to_numpy()
    _warn_without_probabilities(dataset, confidence)
    picks = pick_items(X[new], confidence, count)
    rows, suggested = new[picks], predicted[["a", "b"]].to_numpy(object)[picks]
    items = doubt_table(ids[rows], np.full((len(rows), 2), ""), suggested, 1 - confidence[picks])
    say(f"{name}: picked {len(items):,} of {len(new):,} unlabelled items.")
    if out:
        _write_table(items, out)
        return
    if dataset.is_table:
        previews = row_previews(X[rows[items.index]], data.columns)
    else:
        previews = _previews(data, [Path(found[row]) for row in rows[items.index]], f"{name}.next")
    _write_page(name, "next", data, items, previews, _how_to_add(name, dataset, path))


def _warn_without_probabilities(dataset: Dataset, confidence: np.ndarray) -> None:
    if (confidence == 1).all():
        warn(
            f"{dataset.train} is certain of every prediction, so the order says little. Choose a "
            "method that gives probabilities, such as `train: joint`."
        )


def _item_id(dataset: Dataset, path: Path, found: str) -> str:
    """The id that an item has in the data set, or will have once `path` is moved into it."""
    is_inside = is_within(path, Path(dataset.path))
    if dataset.is_table:  # Another table's row numbers must not pass for this one's.
        return found if is_inside else f"{path.name}:{found}"
    root = path.resolve()
    top = root.relative_to(dataset.folder.resolve()) if is_inside else Path(root.name)
    if not is_inside and is_within(dataset.folder, path):
        raise UserError(f"{path} contains the data set's folder. Name the folder of the new files.")
    return (top / Path(found).relative_to(path)).as_posix()


def _is_labelled(name: str, data: LabelledData, ids: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Whether each item has labels: under its own id, or as a copy with the same features."""
    with layout.left_out(name).open(encoding="utf-8-sig", newline="") as file:
        left_out = csv.DictReader(file)
        filtered = {from_text(row["id"]) for row in left_out if row["reason"].endswith(_FILTERED)}
    known_ids = filtered | set(data.ids)
    stored = data.features.X
    known_rows = set(_row_hashes(stored[row] for row in data.table["row"]))
    hashes = _row_hashes(X.astype(stored.dtype, copy=False))
    return np.array([i in known_ids or h in known_rows for i, h in zip(ids, hashes, strict=True)])


def _row_hashes(rows: Iterable[np.ndarray]) -> list[bytes]:
    return [hashlib.sha256(row.tobytes()).digest() for row in rows]


def _write_table(items: pd.DataFrame, out: Path) -> None:
    cells = items.round({"doubt": 6}).to_numpy(object)
    write_csv(out, list(items), cells, bom=needs_bom(cells.ravel()))
    say(f"Wrote {len(items):,} items to {out}.")


def _previews(data: LabelledData, files: list[Path], stem: str) -> list[Preview]:
    swap_red_blue = data.features.meta["preprocessing"].get("swap_red_blue", False)
    return file_previews(files, PAGES / f"{stem}.previews", swap_red_blue)


def _write_page(
    name: str,
    kind: Literal["review", "next"],
    data: LabelledData,
    items: pd.DataFrame,
    previews: list[Preview],
    instructions: str,
) -> None:
    path = PAGES / (f"{name}.html" if kind == "review" else f"{name}.next.html")
    corrections = _present_corrections(load_params().dataset(name))
    ReviewPage(
        name, kind, data.set_names, data.class_names, items, previews, corrections, instructions
    ).write(path)
    say(f"Open {path.absolute().as_uri()} in a browser.\n{instructions}")


def _present_corrections(dataset: Dataset) -> list[list[str]]:
    if not dataset.labels.corrections:
        return []
    columns = ["id", "a", "b"]
    table = read_table(Path(dataset.labels.corrections), None, columns, allow_empty=True)
    return table.texts(columns).map(from_text).to_numpy().tolist()


def _how_to_apply(name: str, dataset: Dataset) -> str:
    if file := dataset.labels.corrections:
        return f"Save the download over {file}, whose rows it includes, and run `dvc repro`."
    return (
        f"Save the download in the workspace, add `corrections: corrections.csv` under "
        f"datasets.{name}.labels in params.yaml, and run `dvc repro`."
    )


def _how_to_add(name: str, dataset: Dataset, path: Path) -> str:
    if is_within(path, Path(dataset.path)):
        return _how_to_apply(name, dataset)
    if dataset.is_table:
        return f"Add these rows of {path} to {dataset.path}, with the labels from the download."
    return f"When you are done, move {path} into {dataset.path}. {_how_to_apply(name, dataset)}"
