"""`dsml check`."""

from typing import Annotated

from typer import Argument

from pipeline.cli.flags import current_workspace


def check(
    names: Annotated[list[str] | None, Argument(help="By default, all data sets.")] = None,
) -> None:
    """Check params and labels, without extracting."""
    current_workspace().check(*names or ())
