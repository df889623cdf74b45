"""`dsml review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def review(
    name: Annotated[str, Argument(help="A data set of this workspace.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write a table in place of the page.")
    ] = None,
) -> None:
    """Find wrong labels: list the items, most doubtful first, on a page for correcting them."""
    from pipeline.workspace.review import review_labels

    review_labels(name, out)
