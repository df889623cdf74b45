"""CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from pipeline.utils.files import atomic_file


def as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    is_formula = isinstance(cell, str) and re.match(r"[=@\t\r]|[+-](?!\d+(\.\d+)?$)", cell)
    return f"'{cell}" if is_formula else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def write_rows(file: IO[str], header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows(map(as_text, row) for row in rows)


def needs_bom(cells: Iterable[Any]) -> bool:
    """Excel reads UTF-8 as such only after a byte order mark; plain ASCII does without."""
    return not all(str(cell).isascii() for cell in cells)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]], *, bom: bool = False
) -> None:
    with (
        atomic_file(path) as partial,
        partial.open("w", encoding="utf-8-sig" if bom else "utf-8", newline="") as file,
    ):
        write_rows(file, header, rows)
