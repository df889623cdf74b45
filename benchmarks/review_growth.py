"""Time and memory of `dsml review`, at the size of the calligraphy set and at a tenth of it."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks import inputs
from benchmarks.measure import DSML, command, print_table


def make_workspace(n_rows: int, folder: Path) -> None:
    """Run the stages on generated rows. The method does not affect what is measured."""
    X, y, _, _ = inputs.generated(n_rows)
    pd.DataFrame(X).add_prefix("f").assign(a=y[:, 0], b=y[:, 1]).to_parquet(folder / "rows.parquet")
    block = {"path": "rows.parquet", "features": {"extractor": "table"}}
    params = {
        "datasets": {"rows": block | {"labels": {"a": "a", "b": "b"}}},
        "methods": {"joint": {}},
        "evaluation": {"folds": 2},
    }
    (folder / "params.yaml").write_text(json.dumps(params))
    for stage in ("extract rows", "table rows", "audit rows", "evaluate rows joint", "train rows"):
        command(*DSML, "stage", *stage.split(), cwd=folder)


def growth_rows() -> Iterator[list[str]]:
    for n_items in (inputs.CALLIGRAPHER_ROWS // 10, inputs.CALLIGRAPHER_ROWS):
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            make_workspace(n_items, folder)
            review = (*DSML, "review", "rows")
            results = {
                "`review --out`, generated rows": command(*review, "--out", "r.csv", cwd=folder),
                "`review`, generated rows": command(*review, cwd=folder),
            }
        for work, result in results.items():
            yield [work, f"{n_items:,}", f"{result.seconds:.1f}", f"{result.gigabytes:.2f}"]


def run() -> None:
    print_table("Growth of review", ["", "Items", "Seconds", "Peak GB"], growth_rows())
