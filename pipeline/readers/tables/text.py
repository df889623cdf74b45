"""Delimited text and JSON Lines."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import UserError
from pipeline.params.labels import TableFormat
from pipeline.readers.tables.encoding import read_text
from pipeline.readers.tables.grid import HEAD_ROWS, NumberedRow, clean, has_columns, to_frame

# On a tie the earlier wins: commas are also found in numbers and in prose.
DELIMITERS = "\t;|,"


def _lines(text: str) -> Iterator[str]:
    return (match.group() for match in re.finditer(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+", text))


def read_delimited(path: Path, form: TableFormat, wanted: Collection[str]) -> pd.DataFrame:
    text = read_text(path, form.encoding)
    delimiter = form.delimiter
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        delimiter, text = delimiter or declared[1], text[declared.end() :]
    delimiter = delimiter or max(DELIMITERS, key=lambda option: _fit(text, option, wanted))
    frame = to_frame(path, _rows(path, text, delimiter), wanted)
    frame.attrs["delimiter"] = delimiter
    return frame


def _fit(text: str, delimiter: str, wanted: Collection[str]) -> tuple[bool, int]:
    """Whether the delimiter brings out the wanted header, and how many rows it makes alike."""
    try:
        rows = list(
            csv.reader(islice(_lines(text), HEAD_ROWS), delimiter=delimiter, skipinitialspace=True)
        )
    except csv.Error:
        return False, -1
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return any(has_columns(row, wanted) for row in rows), max(widths.values(), default=0)


def _rows(path: Path, text: str, delimiter: str) -> Iterator[NumberedRow]:
    padding = re.compile(rf'(?<=[^"{re.escape(delimiter)}]") +(?={re.escape(delimiter)}|[\r\n]|$)')
    lines = (padding.sub("", line) if '" ' in line else line for line in _lines(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}: the row at line {start} has a misplaced quote ({error}). Close the quote, "
            "and double any quote inside a value."
        ) from None


def read_json_lines(path: Path, form: TableFormat, wanted: Collection[str]) -> pd.DataFrame:
    records = {}
    for number, line in enumerate(_lines(read_text(path, form.encoding)), 1):
        if line.strip():
            records[number] = _record(f"{path}: line {number}", line)
    return pd.DataFrame(list(records.values()), index=list(records), dtype=str).fillna("")


def _record(place: str, line: str) -> dict[str, str]:
    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise UserError(f"{place} gives a key twice. Keep one.")
        return dict(pairs)

    try:
        # Numbers keep their spelling, since they may be labels.
        record = json.loads(
            line, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=unique_keys
        )
    except json.JSONDecodeError as error:
        raise UserError(f"{place} is not JSON ({error.msg}). Write one object per line.") from None
    if not isinstance(record, dict):
        raise UserError(f"{place} is not a JSON object. Write one object per line.")
    return {clean(key): _cell(value) for key, value in record.items()}


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return clean(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
