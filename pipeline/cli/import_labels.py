"""`dsml import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pipeline.cli.flags import current_workspace


def import_labels(
    name: Annotated[str, Argument(help="A data set of this workspace.")],
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Downloads, or tables of id, a, b.")
    ],
) -> None:
    """Take in the labels from a page of `review` or `next`, or from a table."""
    current_workspace().import_labels(name, *files)
