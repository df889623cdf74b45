"""`dsml add`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.cli.flags import MaxLost, Options


def add(
    name: str,
    path: Path,
    a: Annotated[str | None, Option("--a", help="The column or placeholder of set A.")] = None,
    b: Annotated[str | None, Option("--b", help="The column or placeholder of set B.")] = None,
    pattern: Annotated[
        str | None, Option(help="Labels in paths, as in '{brand}/{type}/*.jpg'.")
    ] = None,
    regex: Annotated[
        str | None, Option(help="The same, as named groups of a regular expression.")
    ] = None,
    table: Annotated[Path | None, Option(help="A table of labels, a row per file.")] = None,
    file_column: Annotated[str | None, Option(help="Its column of file names.")] = None,
    join: Annotated[Path | None, Option(help="A table of labels, a row per --key.")] = None,
    key: Annotated[str | None, Option(help="The column to join on, such as a speaker.")] = None,
    group: Annotated[
        str | None, Option(help="A column whose values each stay in one fold.")
    ] = None,
    split: Annotated[str | None, Option(help="A column that says train or test.")] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename or merge a label.")
    ] = None,
    min_count: Annotated[int | None, Option(min=1, help="Leave out smaller classes.")] = None,
    encoding: Annotated[str | None, Option(help="The table's encoding, if not Unicode.")] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet.")] = None,
    extractor: Annotated[str | None, Option(help="By default resnet18, logmel or table.")] = None,
    options: Options = None,
    max_lost: MaxLost = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the block without writing it.")
    ] = False,
) -> None:
    """Look at PATH and add a data set to params.yaml."""
    arguments = dict(locals())
    from pipeline.workspace.add import add_dataset
    from pipeline.workspace.propose import AddRequest

    add_dataset(AddRequest(**arguments))
