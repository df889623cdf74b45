"""`dsml add`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from pipeline.cli.flags import Options, current_workspace
from pipeline.errors import UserError

# Every flag is declared as a list, so that a repeated one is refused, not silently replaced.
Texts = list[str] | None
Paths = list[Path] | None
REPEATABLE = (
    "table",
    "join",
    "key",
    "rename",
    "drop",
    "keep",
    "unknown",
    "bins",
    "options",
    "describe",
)


def add(
    name: str,
    path: Path,
    a: Annotated[
        Texts,
        Option("--a", help="Set A: a column, a placeholder, or NAME=COLUMN,COLUMN,… if one-hot."),
    ] = None,
    b: Annotated[Texts, Option("--b", help="Set B, likewise.")] = None,
    pattern: Annotated[Texts, Option(help="Labels in paths, as in '{brand}/{type}/*.jpg'.")] = None,
    regex: Annotated[
        Texts, Option(help="The same, as named groups of a regular expression.")
    ] = None,
    table: Annotated[
        Paths, Option(help="A table with a row per file; '*' names several. Repeat to add columns.")
    ] = None,
    file_column: Annotated[Texts, Option(help="Its column of file names.")] = None,
    join: Annotated[Paths, Option(help="A table with a row per --key. Repeat for a chain.")] = None,
    key: Annotated[Texts, Option(help="The column to join on, such as a speaker.")] = None,
    group: Annotated[Texts, Option(help="A column whose values each stay in one fold.")] = None,
    split: Annotated[Texts, Option(help="A column that says train or test.")] = None,
    rename: Annotated[
        Texts, Option(metavar="[SET:]OLD=NEW", help="Rename or merge a label.")
    ] = None,
    min_count: Annotated[list[int] | None, Option(min=1, help="Leave out smaller classes.")] = None,
    encoding: Annotated[Texts, Option(help="The table's encoding, if not Unicode.")] = None,
    sheet: Annotated[Texts, Option(help="The workbook's sheet.")] = None,
    extractor: Annotated[Texts, Option(help="By default resnet18, logmel or table.")] = None,
    options: Options = None,
    max_lost: Annotated[
        list[float] | None, Option(min=0, max=1, help="The share of items that may be lost.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the block without writing it.")
    ] = False,
    best: Annotated[
        bool, Option("--best", help="Use the most accurate extractor, which is slower.")
    ] = False,
    copy: Annotated[
        bool, Option("--copy", help="Copy the data into the workspace, under DVC.")
    ] = False,
    drop: Annotated[
        Texts, Option(metavar="[SET:]LABEL,…", help="Leave out labels, or columns of features.")
    ] = None,
    keep: Annotated[Texts, Option(metavar="[SET:]LABEL,…", help="Keep only these labels.")] = None,
    unknown: Annotated[
        Texts, Option(metavar="[SET:]LABEL,…", help="Labels that mean 'not known'.")
    ] = None,
    bins: Annotated[
        Texts, Option(metavar="[SET:]EDGE,EDGE,…", help="Make classes of a column of numbers.")
    ] = None,
    partial: Annotated[bool, Option("--partial", help="Keep items with only one label.")] = False,
    fold: Annotated[Texts, Option(help="A column of your own folds.")] = None,
    weight: Annotated[Texts, Option(help="A column of weights for training.")] = None,
    delimiter: Annotated[Texts, Option(help="One character, or tab or space.")] = None,
    decimal: Annotated[Texts, Option(help="The table's decimal mark: . or ,")] = None,
    header: Annotated[
        Texts, Option(metavar="NAME,NAME,…", help="The columns of a table without a header.")
    ] = None,
    file_prefix: Annotated[
        Texts, Option(help="The folder in the table's file names that stands for PATH.")
    ] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Items without labels wait for them. There may be none.")
    ] = False,
    classes_a: Annotated[Texts, Option(metavar="NAME,…", help="The classes of set A.")] = None,
    classes_b: Annotated[Texts, Option(metavar="NAME,…", help="The classes of set B.")] = None,
    prompt: Annotated[
        Texts, Option(help="A sentence per pair of pictures, as in 'a photo of a {a} {b}'.")
    ] = None,
    describe: Annotated[
        Texts, Option(metavar="[SET:]CLASS=WORDS", help="What the prompt says for a class.")
    ] = None,
    reader: Annotated[
        Texts, Option(metavar="MODULE:FUNCTION", help="Your own code, from PATH to a label table.")
    ] = None,
    conflicts: Annotated[
        Texts, Option(metavar="majority|drop", help="What to do if one item's rows disagree.")
    ] = None,
    fill_by: Annotated[
        Texts, Option(metavar="COLUMN", help="Take empty labels from a row with the same value.")
    ] = None,
) -> None:
    """Look at PATH and add a data set to params.yaml."""
    arguments = {flag: _collapsed(flag, value) for flag, value in dict(locals()).items()}
    from pipeline.commands.options import parse_options

    keys = [option.partition("=")[0] for option in dict.fromkeys(options or ())]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise UserError(f"--option gives {twice[0]} twice. Give it once.")
    arguments["options"] = parse_options(options)
    current_workspace().add(**arguments)


def _collapsed(flag: str, value: Any) -> Any:
    if flag in REPEATABLE:
        return value or []
    if not isinstance(value, list):
        return value
    if len(set(value)) > 1:
        raise UserError(f"--{flag.replace('_', '-')} is given {len(value)} times. Give it once.")
    return value[0] if value else None
