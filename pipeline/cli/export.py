"""`dsml export`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def export(
    name: str,
    out: Annotated[Path, Option(metavar="FILE", help=".parquet, .csv, .npz, .mat or .arff")],
) -> None:
    """Write a data set's features and labels to one file."""
    from pipeline.workspace.export import export_dataset

    export_dataset(name, out)
