"""Flags that several commands share."""

from typing import Annotated

from typer import Option

Options = Annotated[
    list[str] | None,
    Option("--option", metavar="KEY=VALUE", help="A key of the features block, as in resize=crop."),
]
MaxLost = Annotated[float | None, Option(min=0, max=1, help="The share of items that may be lost.")]
