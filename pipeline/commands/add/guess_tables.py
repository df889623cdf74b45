"""Guessing which table holds the labels, and what its columns are.

A wrong guess here gives wrong labels with plausible counts. So each guess needs evidence that
cannot arise by chance, and without that it raises an error that names the flag to give.
"""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

import pandas as pd

from pipeline.commands.add.kaldi import kaldi_columns
from pipeline.errors import UserError, examples
from pipeline.features.matching import FileMatcher
from pipeline.params.labels import MAX_SETS, TEST_NAMES, TRAIN_NAMES, TableFormat
from pipeline.readers.media import with_suffix
from pipeline.readers.tables.header import NoHeaderError
from pipeline.readers.tables.names import UNNAMED, header_key
from pipeline.readers.tables.read import read_label_table
from pipeline.readers.tables.table import Table
from pipeline.utils.messages import muted, warn

TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".jsonl"),
    *(".xlsx", ".xlsm", ".xls", ".ods"),
)
# Most files of these kinds are not tables.
OTHER_SUFFIXES = (".json", ".txt", ".xml")
# What predict, review and next, scan, and a page's download write.
_OUR_COLUMNS = (
    ("id", "probability", "problem"),
    ("id", "doubt", "item"),
    ("file", "start", "probability", "confidence"),
    ("item", "field", "action"),
)
MAX_TABLES_TRIED = 10
SAMPLE_ROWS = 200
MAX_NUMBERED_CLASSES = 50
# Among three columns or more, one with fewer items per value than this may as well be a group.
MIN_ITEMS_PER_CLASS = 4
# A column that has one of these words in its name says where an item is from, more than what it is.
_SOURCE_WORDS = re.compile(
    r"speaker|spk|subject|patient|user|author|annotator|session|batch|take|date|source|title|sku"
    r"|handle|(\b|_|(?-i:(?<=[a-z])(?=I)))id\b",
    re.IGNORECASE,
)


def find_label_tables(
    folder: Path,
    files: list[str],
    items: list[str],
    form: TableFormat,
    column: str | None,
    label_names: Collection[str],
) -> list[Table]:
    """The table in the folder that names its files, or one of the same name per subfolder.

    An empty result means that the labels may be sought in the paths.
    """
    tables, failures = [], {}
    for path in _shallowest(folder, files, TABLE_SUFFIXES):
        try:
            tables.append(read_label_table(path, form, label_names))
        except UserError as error:
            failures[path] = error
    if label_names:
        tables += [t for t in other_tables(folder, files, form) if all(map(t.has, label_names))]
    tables = [table for table in tables if not _is_our_output(table)]
    fitting = [t for t in tables if (t.has(column) if column else file_column(t, items))]
    fitting_names = {table.path.name for table in fitting}
    for path, cause in failures.items():
        may_hold_labels = path.name in fitting_names or path.stem.lower() in ("metadata", "labels")
        if may_hold_labels or (not fitting and path.stat().st_size):
            raise UserError(
                f"{cause} If the labels are not in that table, say where with --table or --pattern."
            )
        warn(f"passing over a table: {cause}")
    if len({(table.path.name, len(table.path.parts)) for table in fitting}) > 1:
        raise UserError(
            f"{examples(t.path for t in fitting)} all name the files. Choose one with --table. A "
            "`*` in its name reads several as one table, and a repeated --table adds columns."
        )
    if tables and not fitting:
        for table in tables:
            if named := [name for name in label_names if table.has(name)]:
                raise UserError(
                    f"{table.path} has {examples(named)}, but no column of it names files like "
                    f"{items[0]!r}. Name that column with --file-column, use it as a --join, "
                    "or take the labels from the paths with --pattern."
                )
        warn(f"{examples(t.path for t in tables)}: no column names the files, so it is not used.")
    return fitting


def _is_our_output(table: Table) -> bool:
    """Predictions that were saved beside the files must not pass for their labels."""
    return any(all(map(table.has, columns)) for columns in _OUR_COLUMNS)


def other_tables(folder: Path, files: list[str], form: TableFormat) -> list[Table]:
    """Those of the folder's JSON and text files that turn out to be tables."""
    tables = []
    for path in _shallowest(folder, files, OTHER_SUFFIXES):
        with suppress(UserError), muted():
            tables.append(read_label_table(path, form))
    return tables


def _shallowest(folder: Path, files: list[str], suffixes: tuple[str, ...]) -> list[Path]:
    names = sorted(with_suffix(files, suffixes), key=lambda name: name.count("/"))
    return [folder / name for name in names[:MAX_TABLES_TRIED]]


def read_or_name_columns(
    path: Path,
    form: TableFormat,
    key: str,
    is_key: Callable[[str], bool],
    wanted: Collection[str],
) -> tuple[Table, TableFormat]:
    """Read a table; return it with the format that reads it again.

    A file without a header whose rows are a key and one value, as Kaldi's are, gets the columns
    `key` and a name from the file's own. `is_key` tells a value of the key from a column's name.
    """
    try:
        with muted():  # the warnings come when the labels are read
            table = read_label_table(path, form, wanted)
        if form.header or table.has(key) or not any(map(is_key, table.columns)):
            return table, form
        no_header = NoHeaderError(path, (table.cells.index[0] - 1, table.columns))
    except NoHeaderError as error:
        no_header = error
    form = form.model_copy(update={"header": [key, _value_name(path, wanted)]})
    try:
        table = read_label_table(path, form)
    except UserError:
        raise no_header from None
    keys, values = (table.text(name) for name in table.columns)
    # If every row has several more words, they may as well be several columns.
    is_spaced = table.delimiter == " "
    if not any(map(is_key, keys)) or (is_spaced and values.str.contains(" ").all()):
        raise no_header
    return table, form


def _value_name(path: Path, wanted: Collection[str]) -> str:
    if columns := kaldi_columns(path):
        return columns[1]
    stem = path.name.partition(".")[0]
    named = [name for name in wanted if name.lower() in re.split(r"[\W_]+", stem.lower())]
    return named[0] if len(named) == 1 else stem


def file_column(table: Table, items: list[str]) -> str | None:
    """The column that names the items' files, or None if there is none."""
    matcher = FileMatcher(items)
    if table.has("file_name") and all(
        len(matcher.candidates(value)) < 2 for value in _sample(table, "file_name")
    ):
        return table.find("file_name")
    samples = {
        name: [own for cell in _sample(table, name) if cell for own in matcher.names_in(cell)]
        for name in table.columns
        if table.columns.count(name) == 1
    }
    fits = {name: [v for v in values if _fits(v, matcher)] for name, values in samples.items()}
    enough = max(1, min(len(table.cells), SAMPLE_ROWS, len(items)) / 4)
    fits = {name: found for name, found in fits.items() if len(found) >= enough}
    # A name with its extension is evidence enough. A bare number may count rows or annotations.
    extensions = tuple({Path(item).suffix.lower() for item in items} - {""})
    file_like = [
        n
        for n, values in samples.items()
        if any(matcher.look_up(v)[0].lower().endswith(extensions) for v in values)
    ]
    candidates = [name for name in file_like if name in fits]
    candidates = candidates or [name for name in fits if not name.startswith(UNNAMED)]
    if not candidates:
        return None
    # `1.jpg` may fit a file in every folder, beside a column that has the whole path.
    n_identified = {
        name: sum(len(matcher.candidates(value)) == 1 for value in fits[name])
        for name in candidates
    }
    best = max(candidates, key=lambda name: (n_identified[name], len(fits[name])))

    def files_of(name: str) -> list[list[str]]:
        return [matcher.candidates(value) for value in table.text(name).head(SAMPLE_ROWS)]

    rivals = [
        name
        for name in candidates
        if 2 * len(fits[name]) > len(fits[best])
        and any(
            one and other and not {*one} & {*other}
            for one, other in zip(files_of(name), files_of(best), strict=True)
        )
    ]
    if best not in file_like and all(value.isdecimal() for value in fits[best]):
        if file_like:
            raise UserError(
                f"{table.path}: the names in {file_like[0]!r} ({examples(samples[file_like[0]])}) "
                f"do not fit the files ({examples(items)}). Correct them, or if "
                f"{best!r} names the files, say so with --file-column."
            )
        if _may_fit_by_chance(table.text(best).tolist(), matcher, len(items)):
            raise UserError(
                f"{table.path}: the numbers in {best!r} fit files such as {items[0]!r}, but row "
                f"numbers would too. If they do name the files, say --file-column {best}."
            )
    if rivals:
        raise UserError(
            f"{table.path}: {examples([best, *rivals])} name different files in the same row. "
            "Choose one with --file-column."
        )
    return best


def _sample(table: Table, name: str) -> list[str]:
    """Cells from all over the column, since a table for several folders may be sorted by them."""
    return table.text(name).iloc[:: max(1, len(table.cells) // SAMPLE_ROWS)].unique().tolist()


def _fits(value: str, matcher: FileMatcher) -> bool:
    found = matcher.candidates(value)
    return len(found) == 1 if value.isdecimal() else bool(found)


def _may_fit_by_chance(numbers: list[str], matcher: FileMatcher, n_items: int) -> bool:
    """Whether these may be row numbers that match numeric file names by coincidence."""
    distinct = set(numbers)
    if any(number.startswith("0") and len(number) > 1 for number in distinct):
        return False
    if any(distinct == {str(start + i) for i in range(len(distinct))} for start in (0, 1)):
        return True
    n_fitting = sum(_fits(number, matcher) for number in distinct)
    return n_fitting < 0.9 * max(len(distinct), n_items) and max(map(len, distinct)) < 5


def split_column(table: Table) -> str | None:
    if not table.has("split"):
        return None
    values = set(table.text("split").str.lower())
    return table.find("split") if values & set(TEST_NAMES) and values & set(TRAIN_NAMES) else None


def label_like_columns(table: Table) -> list[str]:
    """The columns of repeated text; if fewer than two, also those of a few whole numbers."""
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


def choose_sets(
    named: list[str | None],
    likely: list[str],
    columns: list[str],
    values_of: Callable[[str], list[str]] | None,
) -> list[str]:
    """Fill in the sets that no flag names, from the columns that look like labels.

    `values_of` gives a column's cells. It is None for a table of features, whose columns of text
    may as well be meant as features, so that no more than two are ever taken.
    """
    taken = [header_key(name) for name in named if name]
    rest = [name for name in dict.fromkeys(likely) if header_key(name) not in taken]
    if named and (all(named) or named.count(None) == len(rest)):
        return [name or rest.pop(0) for name in named]
    doubt = ""
    if rest and not named:
        if len(rest) == 2 or (len(rest) == 1 and not values_of):
            return rest
        if values_of and len(rest) <= MAX_SETS:
            if not (doubtful := _may_be_no_labels({name: values_of(name) for name in rest})):
                return rest
            doubt = (
                f" {examples(doubtful)} may be none, as with numbers, names of sources, repeated "
                f"columns and under {MIN_ITEMS_PER_CLASS} items per value. What marks like items "
                "is a --group."
            )
    raise UserError(
        f"Cannot tell which of {examples(columns, 25)} are the labels. Name each with --label, or "
        f"two with --a and --b.{doubt} For a set that has a column per class, write --label "
        "NAME=COLUMN,COLUMN,…"
    )


def _may_be_no_labels(columns: dict[str, list[str]]) -> list[str]:
    doubtful, partitions = [], []
    for name, cells in columns.items():
        filled = list(filter(None, cells))
        is_sparse = len(filled) < MIN_ITEMS_PER_CLASS * len(set(filled))
        # A note or a code may say the same as an earlier column, in other words.
        is_repeated = (partition := pd.factorize(pd.Series(cells))[0].tolist()) in partitions
        partitions.append(partition)
        if (
            is_sparse
            or is_repeated
            or all(map(str.isdecimal, filled))
            or _SOURCE_WORDS.search(name)
        ):
            doubtful.append(name)
    return doubtful
