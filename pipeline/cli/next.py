"""`dsml next`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import current_workspace


def next_items(
    name: Annotated[str, Argument(help="A data set of this workspace.")],
    path: Annotated[
        Path | None, Argument(help="Unlabelled files or rows; by default, the data set's own.")
    ] = None,
    count: Annotated[int, Option(min=1, help="How many items to pick.")] = 50,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write a table in place of the page.")
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="The items' extra columns, if the model has some.")
    ] = None,
) -> None:
    """Pick the unlabelled items that are most worth labelling, on a page for labelling them."""
    current_workspace().next(name, path, count=count, out=out, table=table)
