"""`dsml predict`."""

import sys
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.features.extractors.registry import is_import_path
from pipeline.formats.spreadsheet import needs_bom, write_csv, write_rows
from pipeline.models.prediction import load_model
from pipeline.models.registry import import_paths
from pipeline.params.load import load_params
from pipeline.utils.console import say, show_table
from pipeline.utils.files import atomic_file
from pipeline.workspace import layout
from pipeline.workspace.options import check_output

SUFFIXES = (".csv", ".parquet", ".jsonl")


def predict_paths(
    name: str, paths: list[Path], out: Path | None, trust: list[str], options: dict[str, Any]
) -> None:
    if out:
        check_output(out, SUFFIXES, paths)
    file = Path(name)
    if file.suffix != ".dsml" and not file.is_file():
        file, trust = layout.model(name), [*trust, *_code_of_workspace(name)]
    model = load_model(file, trust=trust, options=options)
    frame = model.predict(paths)
    if out:
        _write(frame, out)
        say(f"Wrote {len(frame):,} predictions to {out}.")
    elif sys.stdout.isatty():
        _show(frame, model.set_names)
    else:
        write_rows(sys.stdout, list(frame), _cells(frame))


def _code_of_workspace(name: str) -> list[str]:
    """What params.yaml names for a data set is code that its owner runs anyway."""
    params = load_params()
    dataset = params.dataset(name)
    own_extractor = filter(is_import_path, [dataset.features.extractor])
    return [*import_paths(params.method_settings(name, dataset.train)), *own_extractor]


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
    rows = [
        [row["id"], "–", "–", "–"]
        if row["problem"]
        else [
            row["id"],
            *(f"{row[r]} ({row[f'probability_{r}']:.0%})" for r in "ab"),
            f"{row['probability']:.0%}",
        ]
        for row in frame.to_dict("records")
    ]
    show_table("", ["Item", *set_names, "Both"], rows)
