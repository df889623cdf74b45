"""JSON and JSON Lines, with an object per row; also Label Studio's JSON export."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import UserError
from pipeline.params.labels import TableFormat
from pipeline.readers.tables.encoding import read_text
from pipeline.readers.tables.names import clean
from pipeline.readers.tables.table import Table
from pipeline.readers.tables.text import lines_of

Record = dict[str, Any]


def read_json(path: Path, form: TableFormat, wanted: Collection[str]) -> Table:
    """A list of objects, or an object per line; either is found under both extensions."""
    text = read_text(path, form.encoding)
    is_one_document = re.match(r"\s*(\[|\{\s*[\r\n])", text)
    if not is_one_document:
        return Table(path, _from_lines(path, text))
    records = _parse(str(path), text)
    if not isinstance(records, list) or not all(isinstance(r, dict) for r in records):
        raise UserError(
            f"{path} is not a list of objects, one per row. Save it as such, or read it with a "
            "`reader` of your own."
        )
    rows = [(n, row) for n, record in enumerate(records, 1) for row in _rows(record)]
    return Table(path, _to_frame(rows))


def _from_lines(path: Path, text: str) -> pd.DataFrame:
    rows = []
    for number, line in enumerate(lines_of(text), 1):
        if line.strip():
            record = _parse(f"{path}: line {number}", line)
            if not isinstance(record, dict):
                raise UserError(f"{path}: line {number} is not an object. Write one per line.")
            rows.append((number, record))
    return _to_frame(rows)


def _parse(place: str, text: str) -> Any:
    def unique_keys(pairs: list[tuple[str, Any]]) -> Record:
        if len(dict(pairs)) < len(pairs):
            raise UserError(f"{place} gives a key twice. Keep one.")
        return dict(pairs)

    try:
        # Numbers keep their spelling, since they may be labels.
        return json.loads(
            text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=unique_keys
        )
    except json.JSONDecodeError as error:
        raise UserError(
            f"{place} is not JSON ({error.msg}, at character {error.pos + 1:,}). Write a list of "
            "objects, or one object per line."
        ) from None


def _rows(record: Record) -> Iterator[Record]:
    """A Label Studio task gives a row per annotation; any other object is a row as it stands."""
    if not (isinstance(record.get("data"), dict) and isinstance(record.get("annotations"), list)):
        yield record
        return
    finished = [found for found in record["annotations"] if not found.get("was_cancelled")]
    for annotation in finished or [{}]:
        row = dict(record["data"])
        for result in annotation.get("result", []):
            chosen = result.get("value", {}).get(result.get("type"))
            if result.get("type") == "choices":
                # Several choices are written as Label Studio's own CSV export writes them.
                row[result["from_name"]] = chosen[0] if len(chosen) == 1 else {"choices": chosen}
            elif result.get("type") in ("rating", "number"):
                row[result["from_name"]] = chosen
        yield row


def _to_frame(rows: list[tuple[int, Record]]) -> pd.DataFrame:
    numbers = [number for number, _ in rows]
    if len(set(numbers)) < len(numbers):
        numbers = list(range(1, len(rows) + 1))
    cells = [{clean(key): _cell(value) for key, value in row.items()} for _, row in rows]
    return pd.DataFrame(cells, index=numbers, dtype=str).fillna("")


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return clean(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
