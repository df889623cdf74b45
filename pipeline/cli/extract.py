"""`dsml extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.cli.flags import MaxLost, Options


def extract(
    path: Path,
    extractor: Annotated[
        str,
        Option(
            help="resnet18, vgg16, resnet50_avgmax, acoustic19, logmel, table, or a model's name."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The feature folder to write.")],
    options: Options = None,
    max_lost: MaxLost = None,
) -> None:
    """Write a feature folder; needs no workspace or labels."""
    from pipeline.features.folder import extract_to_folder
    from pipeline.params.schema import DEFAULT_MAX_LOST
    from pipeline.workspace.options import parse_options

    settings = parse_options(options) | {"extractor": extractor}
    extract_to_folder(path, settings, out, DEFAULT_MAX_LOST if max_lost is None else max_lost)
