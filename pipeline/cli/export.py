"""`dsml export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.cli.flags import current_workspace


def export(
    name: str,
    out: Annotated[Path, Option(metavar="FILE", help=".parquet, .csv, .npz, .mat or .arff")],
) -> None:
    """Write a data set's features and labels to one file."""
    current_workspace().export(name, out)
