"""The work behind `dsml predict`."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import UserError
from pipeline.features.extractors.registry import is_import_path
from pipeline.formats.spreadsheet import needs_bom, write_csv, write_rows
from pipeline.models.prediction import Model, load_model
from pipeline.models.registry import import_paths
from pipeline.params.load import load_params
from pipeline.utils.console import say, show_table
from pipeline.utils.files import atomic_file
from pipeline.workspace import layout
from pipeline.workspace.options import check_output

SUFFIXES = (".csv", ".parquet", ".jsonl")


def open_model(name: str, trust: list[str], options: dict[str, Any]) -> Model:
    """`name` is a model file, or a data set of this workspace."""
    file = Path(name)
    if file.suffix != ".dsml" and not file.is_file():
        file, trust = layout.model(name), [*trust, *_code_of_workspace(name)]
    return load_model(file, trust=trust, options=options)


def predict_paths(model: Model, paths: list[Path], out: Path | None, **choices: Any) -> None:
    """`choices` are the keyword arguments of `Model.predict`."""
    if out:
        check_output(out, SUFFIXES, [*paths, *filter(None, [choices.get("table")])])
    frame = model.predict(paths, **choices)
    if (frame["problem"] != "").all():
        raise UserError("None of the files can be used; the reasons are above.")
    if out:
        _write(frame, out)
        say(f"Wrote {len(frame):,} predictions to {out}.")
    elif sys.stdout.isatty():
        _show(frame, model.set_names)
    else:
        write_rows(sys.stdout, list(frame), _cells(frame))
    if "accepted" in frame:
        say(f"{frame['accepted'].sum():,} of {len(frame):,} are accepted.")


def _code_of_workspace(name: str) -> list[str]:
    """The code that params.yaml names is trusted, since `dvc repro` runs it anyway."""
    params = load_params()
    dataset = params.dataset(name)
    own_extractors = filter(is_import_path, (view.extractor for view in dataset.views))
    return [*import_paths(params.method_settings(name, dataset.train)), *own_extractors]


def _cells(frame: pd.DataFrame) -> Any:
    return frame.round(6).astype(object).fillna("").to_numpy()


def _write(frame: pd.DataFrame, out: Path) -> None:
    if out.suffix.lower() == ".csv":
        cells = _cells(frame)
        write_csv(out, list(frame), cells, bom=needs_bom(cells.ravel()))
        return
    with atomic_file(out) as partial:
        if out.suffix.lower() == ".parquet":
            frame.to_parquet(partial, index=False)
        else:
            frame.to_json(partial, orient="records", lines=True, force_ascii=False)


def _show(frame: pd.DataFrame, set_names: list[str]) -> None:
    ranks = [name.removeprefix("a_") for name in frame if name.startswith("a_")]
    flags = frame.filter(["accepted", "unfamiliar"]).fillna(False)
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
    show_table("", ["Item", *set_names, "Both", ""], rows)
