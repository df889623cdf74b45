"""Telling which table holds the labels, and which of its columns are what."""

from pathlib import Path

from pipeline.errors import UserError, examples
from pipeline.labels.matching import FileMatcher
from pipeline.labels.rules import TEST_NAMES, TRAIN_NAMES
from pipeline.params.labels import TableFormat
from pipeline.readers.media import with_suffix
from pipeline.readers.tables.names import UNNAMED, header_key
from pipeline.readers.tables.read import read_table
from pipeline.readers.tables.table import Table
from pipeline.utils.console import warn

LABEL_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet", ".jsonl")
MAX_TABLES_TRIED = 10
SAMPLE_ROWS = 200
MAX_NUMBERED_CLASSES = 50


def find_label_tables(
    folder: Path, files: list[str], items: list[str], form: TableFormat, column: str | None
) -> list[Table]:
    """The table in the folder that names its files, or one of the same name per subfolder."""
    names = sorted(with_suffix(files, LABEL_TABLE_SUFFIXES), key=lambda name: name.count("/"))
    tables = []
    for path in (folder / name for name in names[:MAX_TABLES_TRIED]):
        try:
            tables.append(read_table(path, form))
        except UserError as error:
            if path.stem.lower() in ("metadata", "labels"):
                raise
            warn(f"passing over a table: {error}")
    fitting = [
        table for table in tables if (table.has(column) if column else file_column(table, items))
    ]
    if len({(table.path.name, len(table.path.parts)) for table in fitting}) > 1:
        raise UserError(
            f"{examples(t.path for t in fitting)} all name the files. Choose one with --table, or "
            "merge them."
        )
    if tables and not fitting:
        warn(
            f"{examples(t.path for t in tables)}: no column names the files, so labels are sought "
            "in the paths."
        )
    return fitting


def file_column(table: Table, items: list[str]) -> str | None:
    if table.has("file_name"):
        return table.find("file_name")
    matcher = FileMatcher(items)

    def fit(column: str) -> tuple[int, int]:
        """Row numbers can pass for files such as 7.jpg, so names with an extension come first."""
        found = [
            name
            for name in table.text(column).head(SAMPLE_ROWS).unique()
            if name and matcher.candidates(name)
        ]
        return sum("." in name for name in found), len(found)

    best = max(
        (name for name in table.columns if not name.startswith(UNNAMED)), key=fit, default=None
    )
    return (
        best
        if best and fit(best)[1] >= min(len(table.cells), SAMPLE_ROWS, len(items)) / 4
        else None
    )


def split_column(table: Table) -> str | None:
    if not table.has("split"):
        return None
    values = set(table.text("split").str.lower())
    return table.find("split") if values & set(TEST_NAMES) and values & set(TRAIN_NAMES) else None


def label_like_columns(table: Table) -> list[str]:
    """Columns of repeated text, or if too few, of a few repeated whole numbers too."""
    text, whole = [], []
    for name in table.columns:
        numeric = table.holds_numbers(name)
        if numeric and table.cells[name].head(SAMPLE_ROWS).nunique() > MAX_NUMBERED_CLASSES:
            continue
        cells = table.text(name)
        values = cells[cells != ""]
        if (
            header_key(name) == "split"
            or len(values) < len(cells) / 2
            or not 2 <= values.nunique() <= 0.8 * len(values)
        ):
            continue
        if not numeric or not values.str.match(r"[-+.\d]").all():
            text.append(name)
        elif values.str.fullmatch(r"-?\d+").all() and values.nunique() <= MAX_NUMBERED_CLASSES:
            whole.append(name)
    chosen = text if len(text) >= 2 else text + whole
    return [name for name in table.columns if name in chosen]


def choose_two(
    a: str | None, b: str | None, likely: list[str], columns: list[str]
) -> tuple[str, str]:
    """Fill in the sets that no flag names, if exactly that many columns look like labels."""
    named = [header_key(name) for name in (a, b) if name]
    rest = [name for name in likely if header_key(name) not in named]
    if len(named) < 2 and len(named) + len(rest) != 2:
        raise UserError(
            f"Cannot tell which two of {examples(columns, 25)} are the labels. Name them with --a "
            "and --b."
        )
    return a or rest[0], b or rest[-1]
