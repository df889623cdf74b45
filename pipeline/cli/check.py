"""`dsml check`."""

from typing import Annotated

from typer import Argument


def check(
    names: Annotated[list[str] | None, Argument(help="By default, all data sets.")] = None,
) -> None:
    """Check params and labels, without extracting."""
    from pipeline.workspace.check import check_workspace

    check_workspace(names or [])
