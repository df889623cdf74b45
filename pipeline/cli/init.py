"""`dsml init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.utils.messages import say


def init(
    directory: Annotated[Path, Argument(metavar="DIR")],
    empty: Annotated[bool, Option("--empty", help="Leave out the generated samples.")] = False,
) -> None:
    """Make a workspace in which `dvc repro` works."""
    from pipeline.api import Workspace

    Workspace.create(directory, empty=empty)
    say(
        f"Made the workspace {directory}. In it, run "
        f"{'`dsml add NAME PATH`, then ' if empty else ''}`dvc repro`."
    )
