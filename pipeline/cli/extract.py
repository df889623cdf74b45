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
    from pipeline.commands.options import parse_options
    from pipeline.features.items import item_source
    from pipeline.formats.features import check_replaceable
    from pipeline.params.schema import DEFAULT_MAX_LOST
    from pipeline.utils.files import atomic_folder

    settings = parse_options(options) | {"extractor": extractor}
    items = item_source(path, settings, Path(), DEFAULT_MAX_LOST if max_lost is None else max_lost)
    check_replaceable(out, path)
    with atomic_folder(out) as folder:
        items.write_features(folder)
