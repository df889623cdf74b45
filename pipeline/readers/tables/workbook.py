"""Excel workbooks, read as the sheet shows them."""

import datetime
import re
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import UserError, suggestion
from pipeline.params.labels import TableFormat
from pipeline.readers.tables.grid import HEAD_ROWS, has_columns, to_frame
from pipeline.utils.console import warn

Sheets = dict[str, list[list[str | None]]]


def read_workbook(path: Path, form: TableFormat, wanted: Collection[str]) -> pd.DataFrame:
    sheets = _sheets(path, computed=True)
    if form.sheet is not None and form.sheet not in sheets:
        raise UserError(f"{path} has no sheet {form.sheet!r}. {suggestion(form.sheet, sheets)}")
    name = form.sheet or _choose_sheet(path, sheets, wanted)
    rows = sheets[name]
    if any(None in row for row in rows if any(row)):
        # A formula that no spreadsheet has computed has no value, so it stays as typed.
        for row, typed in zip(rows, _sheets(path, computed=False)[name], strict=True):
            row[:] = [
                other if cell is None else cell for cell, other in zip(row, typed, strict=True)
            ]
    width = max(map(len, rows), default=0)
    padded = ([cell or "" for cell in row] + [""] * (width - len(row)) for row in rows)
    return to_frame(path, enumerate(padded, 1), wanted)


def _sheets(path: Path, *, computed: bool) -> Sheets:
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=computed)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs store wrong ones
        return {
            sheet.title: [list(map(_shown, row)) for row in sheet.rows] for sheet in book.worksheets
        }


def _choose_sheet(path: Path, sheets: Sheets, wanted: Collection[str]) -> str:
    filled = [name for name, rows in sheets.items() if any(map(any, rows))] or list(sheets)
    fitting = [
        n
        for n in filled
        if any(has_columns(filter(None, row), wanted) for row in sheets[n][:HEAD_ROWS])
    ]
    candidates = fitting or filled
    chosen = candidates[0] if fitting else max(filled, key=lambda name: len(sheets[name]))
    if len(candidates) > 1:
        warn(
            f"{path}: of {len(candidates)} sheets, only {chosen!r} was read. Set `sheet` for "
            "another."
        )
    return chosen


def _shown(cell: Any) -> str | None:
    value = cell.value
    if value is None:
        return None if cell.data_type == "n" else ""
    if cell.data_type == "e":
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value == int(value):
        padded = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(padded.group()) if padded else 0)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
