"""`dsml review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import current_workspace


def review(
    name: Annotated[str, Argument(help="A data set of this workspace.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write a table in place of the page.")
    ] = None,
) -> None:
    """Find wrong labels: list the items, most doubtful first, on a page for correcting them."""
    current_workspace().review(name, out=out)
