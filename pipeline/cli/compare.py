"""`dsml compare`."""

from typing import Annotated

from typer import Option

from pipeline.cli.flags import Options, current_workspace
from pipeline.errors import UserError


def compare(
    name: str,
    extractor: Annotated[
        list[str] | None,
        Option(help="One to try, as NAME or 'NAME,layers=all'. By default, a short list."),
    ] = None,
    sample: Annotated[
        int | None, Option(min=20, metavar="N", help="Use only N items, for a quick answer.")
    ] = None,
    use: Annotated[bool, Option("--use", help="Write the winner into params.yaml.")] = False,
    options: Options = None,
) -> None:
    """Try other extractors on a data set, with the joint model."""
    from pipeline.commands.options import parse_options

    if options and not extractor:
        raise UserError("--option applies to the extractors that you name. Add --extractor.")
    blocks = [
        {"extractor": first} | parse_options([*(options or []), *own])
        for first, *own in (text.split(",") for text in extractor or [])
    ]
    current_workspace().compare(name, blocks, sample=sample, use=use)
