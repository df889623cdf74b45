"""The work behind `dsml predict`."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pipeline.features.extractors.registry import is_import_path
from pipeline.formats.spreadsheet import needs_bom, write_csv
from pipeline.utils.files import atomic_file
from pipeline.utils.messages import show
from pipeline.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from pipeline.inference.prediction import Model

SUFFIXES = (".csv", ".parquet", ".jsonl")


def open_model(
    workspace: WorkspaceFolder,
    name: str,
    trust: Collection[str],
    options: dict[str, Any],
    cache: bool = True,
) -> "Model":
    """The code that params.yaml names is trusted, since `dvc repro` runs it anyway."""
    from pipeline.inference.prediction import Model
    from pipeline.models.registry import import_paths

    params = workspace.params
    dataset = params.dataset(name)
    extractors = (block["extractor"] for block in dataset.feature_blocks)
    code = [extractor for extractor in extractors if is_import_path(extractor, workspace.root)]
    code += import_paths(params.method_settings(name, dataset.train))
    return Model(workspace.paths.model(name), [*trust, *code], options, workspace.root, cache)


def as_cells(frame: pd.DataFrame) -> Any:
    return frame.round(6).astype(object).fillna("").to_numpy()


def write_predictions(frame: pd.DataFrame, out: Path) -> None:
    if out.suffix.lower() == ".csv":
        cells = as_cells(frame)
        write_csv(out, list(frame), cells, bom=needs_bom(cells.ravel()))
        return
    with atomic_file(out) as partial:
        if out.suffix.lower() == ".parquet":
            frame.to_parquet(partial, index=False)
        else:
            frame.to_json(partial, orient="records", lines=True, force_ascii=False)


def show_predictions(frame: pd.DataFrame, set_names: list[str]) -> None:
    ranks = [name.removeprefix("a_") for name in frame if name.startswith("a_")]
    flags = frame.filter(["accepted", "unfamiliar", "new_pair"]).fillna(False)
    rows = []
    for row, raised in zip(frame.to_dict("records"), flags.to_numpy(bool), strict=True):
        if row["problem"]:
            rows.append([row["id"], "–", "–", "–", "unusable"])
            continue
        labels = (f"{row[role]} ({row[f'probability_{role}']:.0%})" for role in "ab")
        rows.append(
            [row["id"], *labels, f"{row['probability']:.0%}", ", ".join(flags.columns[raised])]
        )
        rows += [
            ["", row[f"a_{k}"], row[f"b_{k}"], f"{row[f'probability_{k}']:.0%}", ""] for k in ranks
        ]
    show("", (["Item", *set_names, "Both", ""], rows))
