"""`dsml review` and `dsml next`: choosing items for a person to look at, and listing them."""

import csv
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from pipeline.commands.options import check_output
from pipeline.commands.predict import open_model
from pipeline.errors import UserError
from pipeline.features.items import items_of
from pipeline.formats.dataset import LabelledData
from pipeline.formats.folds import Folds
from pipeline.formats.spreadsheet import from_text, needs_bom, write_csv
from pipeline.params.schema import Dataset
from pipeline.readers.tables.read import read_table
from pipeline.review.doubt import doubt_table, label_doubt
from pipeline.review.next_items import pick_items, typical_items
from pipeline.review.page import ReviewPage
from pipeline.review.previews import SHOWN_COLUMNS, file_previews, row_previews
from pipeline.utils.files import is_within
from pipeline.utils.messages import say, warn
from pipeline.workspace.datasets import load_dataset, load_out_of_fold
from pipeline.workspace.folder import WorkspaceFolder


def review_labels(workspace: WorkspaceFolder, name: str, out: Path | None) -> pd.DataFrame:
    """List a data set's items, most doubtful first: in the CSV file `out`, or else on a page."""
    dataset = workspace.params.dataset(name)
    if out:
        check_output(workspace, out, (".csv",))
    data, held_out = load_dataset(name, workspace.root), load_out_of_fold(name, workspace.root)
    _warn_without_probabilities(dataset, held_out.confidence)
    given = data.y[held_out.rows]
    doubt = label_doubt(held_out.codes, held_out.probabilities, held_out.given_probability)
    items = doubt_table(held_out.ids, given, held_out.labels, doubt)
    n_disputed = (pd.notna(given) & (given != held_out.labels)).any(axis=1).sum()
    say(f"{name}: the model disagrees with the labels of {n_disputed:,} of {len(items):,} items.")
    if out:
        _write_table(items, out)
    else:
        files = [dataset.location / id_ for id_ in items["id"]]
        rows = data.table["row"].to_numpy()[held_out.rows[items.index]]
        shown = files, data.features.X[rows, :SHOWN_COLUMNS]
        _write_page(workspace, name, "review", data, items, shown, _how_to_apply(name, dataset))
    return items


def propose_next(
    workspace: WorkspaceFolder,
    name: str,
    path: Path | None,
    count: int,
    out: Path | None,
    table: Path | None,
) -> pd.DataFrame:
    """List the `count` unlabelled items of `path` that are most worth labelling."""
    dataset = workspace.params.dataset(name)
    path = path or dataset.location
    if out:
        check_output(workspace, out, (".csv",), [path, *filter(None, [table])])
    data = load_dataset(name, workspace.root)
    model = open_model(workspace, name, [], {})
    found, X = model.features([path], table=table)
    if not found:
        raise UserError(f"None of the files in {path} can be used; the reasons are above.")
    source = items_of(dataset)
    ids = np.array([source.future_id(path, id_) for id_ in found], dtype=object)
    new = np.flatnonzero(~_is_labelled(workspace.paths.left_out(name), data, ids, X))
    if not len(new):
        raise UserError(f"All {len(ids):,} items of {path} have labels already. Give new ones.")
    confidence, suggested = np.zeros(len(new)), np.full((len(new), 2), "", object)
    if model.fitted.estimator is not None:
        predicted = model.predict_features(X[new])
        confidence, suggested = (
            predicted["probability"].to_numpy(),
            predicted[["a", "b"]].to_numpy(object),
        )
        _warn_without_probabilities(dataset, confidence)
    if Folds.read(workspace.paths.folds(name)).count:
        picks = pick_items(X[new], confidence, count)
    else:  # a model of so few labels does not know what it is unsure of
        picks = typical_items(X[new], np.asarray(data.X), count)
    rows, suggested = new[picks], suggested[picks]
    items = doubt_table(ids[rows], np.full((len(rows), 2), ""), suggested, 1 - confidence[picks])
    say(f"{name}: picked {len(items):,} of {len(new):,} unlabelled items.")
    if out:
        _write_table(items, out)
    else:
        shown = [Path(found[row]) for row in rows[items.index]], X[rows[items.index]]
        _write_page(workspace, name, "next", data, items, shown, _how_to_add(name, dataset, path))
    return items


def _warn_without_probabilities(dataset: Dataset, confidence: np.ndarray) -> None:
    if (confidence == 1).all():
        warn(
            f"{dataset.train} is certain of every prediction, so the order says little. Choose a "
            "method that gives probabilities, such as `train: joint`."
        )


def _is_labelled(left_out: Path, data: LabelledData, ids: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Whether each item has labels: under its own id, or as a copy with the same features."""
    with left_out.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        filtered = {from_text(row["id"]) for row in rows if row.get("status") == "filtered"}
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


def _write_page(
    workspace: WorkspaceFolder,
    name: str,
    kind: Literal["review", "next"],
    data: LabelledData,
    items: pd.DataFrame,
    shown: tuple[list[Path], np.ndarray],  # the items as files, and as rows of features
    instructions: str,
) -> None:
    dataset = workspace.params.dataset(name)
    path = workspace.paths.review / (f"{name}.html" if kind == "review" else f"{name}.next.html")
    if items_of(dataset).has_files:
        swap_red_blue = data.features.meta["preprocessing"].get("swap_red_blue", False)
        previews = file_previews(shown[0], path.with_suffix(".previews"), swap_red_blue)
    else:
        previews = row_previews(shown[1], data.columns)
    corrections = _present_corrections(dataset)
    ReviewPage(
        name, kind, data.set_names, data.class_names, items, previews, corrections, instructions
    ).write(path)
    say(f"Open {path.absolute().as_uri()} in a browser.\n{instructions}")


def _present_corrections(dataset: Dataset) -> list[list[str]]:
    if not dataset.labels.corrections:
        return []
    columns = ["id", "a", "b"]
    table = read_table(dataset.root / dataset.labels.corrections, None, columns, allow_empty=True)
    return table.texts(columns).map(from_text).to_numpy().tolist()


def _how_to_apply(name: str, dataset: Dataset) -> str:
    if file := dataset.labels.corrections:
        return f"Save the download over {file}, whose rows it includes, and run `dvc repro`."
    return (
        f"Save the download in the workspace, add `corrections: corrections.csv` under "
        f"datasets.{name}.labels in params.yaml, and run `dvc repro`."
    )


def _how_to_add(name: str, dataset: Dataset, path: Path) -> str:
    if is_within(path, dataset.location):
        return _how_to_apply(name, dataset)
    if not items_of(dataset).has_files:
        return f"Add these rows of {path} to {dataset.path}, with the labels from the download."
    return f"When you are done, move {path} into {dataset.path}. {_how_to_apply(name, dataset)}"
