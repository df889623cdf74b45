"""What several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from pipeline.api import Workspace

Options = Annotated[
    list[str] | None,
    Option("--option", metavar="KEY=VALUE", help="A key of the features block, as in resize=crop."),
]
MaxLost = Annotated[float | None, Option(min=0, max=1, help="The share of items that may be lost.")]


def current_workspace() -> "Workspace":
    """The current folder. Its paths stay relative, so that messages give them as users do."""
    from pipeline.api import Workspace

    return Workspace._at(Path())
