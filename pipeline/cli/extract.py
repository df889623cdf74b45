"""`dsml extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.cli.flags import MaxLost, Options
from pipeline.errors import UserError


def extract(
    path: Path,
    *,
    extractor: Annotated[
        str | None,
        Option(
            help="resnet18, vgg16, resnet50_avgmax, acoustic19, logmel, table, or a model's name."
        ),
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The feature folder to write.")],
    options: Options = None,
    max_lost: MaxLost = None,
    best: Annotated[
        bool, Option("--best", help="Use the most accurate extractor, which is slower.")
    ] = False,
) -> None:
    """Write a feature folder; needs no workspace or labels."""
    from pipeline.commands.options import parse_options
    from pipeline.features.extractors.best import best_features
    from pipeline.features.items import item_source
    from pipeline.formats.features import check_replaceable
    from pipeline.params.schema import DEFAULT_MAX_LOST
    from pipeline.readers.media import AUDIO_SUFFIXES, IMAGE_SUFFIXES, find_items, main_medium
    from pipeline.utils.files import atomic_folder

    if best == bool(extractor):
        raise UserError("Give either --extractor or --best.")
    if best:
        files = find_items(path, IMAGE_SUFFIXES + AUDIO_SUFFIXES)
        settings = best_features(main_medium(files), parse_options(options))
    else:
        settings = parse_options(options) | {"extractor": extractor}
    items = item_source(path, settings, Path(), DEFAULT_MAX_LOST if max_lost is None else max_lost)
    check_replaceable(out, path)
    with atomic_folder(out) as folder:
        items.write_features(folder)
