"""`dsml label`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import current_workspace


def label(
    name: Annotated[str, Argument(help="A data set of this workspace.")],
    more: Annotated[
        list[Path] | None,
        Argument(metavar="[MORE_FILES]...", help="Other folders, files or tables."),
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="Their extra columns, if the data set has some.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="By default, a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Label and review in the browser. Each answer is saved at once."""
    current_workspace().label(name, *more or (), table=table, port=port, browser=browser)
