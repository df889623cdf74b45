"""Opening a table of any supported format."""

from collections.abc import Collection
from pathlib import Path

from pipeline.errors import UserError
from pipeline.params.labels import TableFormat
from pipeline.readers.tables import arrays, text, workbook
from pipeline.readers.tables.table import Table

READERS = {
    ".csv": text.read_delimited,
    ".tsv": text.read_delimited,
    ".txt": text.read_delimited,
    ".jsonl": text.read_json_lines,
    ".ndjson": text.read_json_lines,
    ".xlsx": workbook.read_workbook,
    ".xlsm": workbook.read_workbook,
    ".parquet": arrays.read_parquet,
    ".arff": arrays.read_arff,
    ".npz": arrays.read_npz,
    ".mat": arrays.read_mat,
}


def read_table(
    path: Path,
    form: TableFormat | None = None,
    wanted: Collection[str] = (),
    *,
    allow_empty: bool = False,
) -> Table:
    """Columns known to be `wanted` help to find the header row, the delimiter and the sheet."""
    form, suffix = form or TableFormat(), path.suffix.lower()
    if not path.is_file():
        raise UserError(f"There is no table file {path}. Check the path.")
    if suffix not in READERS:
        raise UserError(f"{path} is no supported table. Save it as one of {', '.join(READERS)}.")
    try:
        cells = READERS[suffix](path, form, wanted)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own
        raise UserError(
            f"{path} cannot be read as {suffix}: {error}. Save it again, or as CSV."
        ) from error
    if cells.empty and not allow_empty:
        raise UserError(f"{path} has no rows. It needs a header and a row per item.")
    return Table(path, cells, form.decimal)
