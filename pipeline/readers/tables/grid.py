"""From rows of text, as a CSV file or a sheet holds them, to named columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pipeline.errors import UserError, examples
from pipeline.utils.console import warn

NumberedRow = tuple[int, list[str]]

HEAD_ROWS = 100
BLOCK_CELLS = 2_000_000
UNNAMED = "Unnamed column "


def clean(text: str) -> str:
    return (
        text.strip()
        if text.isascii()
        else unicodedata.normalize("NFC", text).replace("\u200b", "").strip()
    )


def header_key(name: str) -> str:
    """Headers match whatever their case, and whether they use spaces, _ or -."""
    return re.sub(r"[\s_-]+", "", clean(name).casefold())


def has_columns(cells: Iterable[str], wanted: Collection[str]) -> bool:
    return bool(wanted) and set(map(header_key, wanted)) <= set(map(header_key, cells))


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(range(1, len(frame) + 1)).rename(columns=str)


def to_frame(path: Path, rows: Iterable[NumberedRow], wanted: Collection[str]) -> pd.DataFrame:
    """Skip titles and empty rows. The index holds each row's number in the file."""
    cleaned = ((number, list(map(clean, cells))) for number, cells in rows)
    filled = ((number, cells) for number, cells in cleaned if any(cells))
    head = list(islice(filled, HEAD_ROWS))
    if not head:
        raise UserError(f"{path} is empty. It needs a header row and a row per item.")
    start = _header_position([cells for _, cells in head], wanted)
    header = head[start][1]
    if (
        not has_columns(header, wanted)
        and sum(bool(re.fullmatch(r"-?\d+[.,]\d+", c)) for c in header) > len(header) / 2
    ):
        raise UserError(
            f"{path}: row {head[start][0]} holds numbers, not column names. Add a header row."
        )
    body = _body(path, chain(head[start + 1 :], filled), header)
    numbers: list[int] = []
    chunks: list[list[pa.Array]] = [[] for _ in header]
    while block := list(islice(body, max(1, BLOCK_CELLS // len(header)))):
        numbers += [number for number, _ in block]
        for chunk, column in zip(
            chunks, zip(*(cells for _, cells in block), strict=True), strict=True
        ):
            chunk.append(pa.array(column, pa.large_string()))
    names = [name or f"{UNNAMED}{place}" for place, name in enumerate(header, 1)]
    columns = [pa.chunked_array(chunk, pa.large_string()) for chunk in chunks]
    frame = pa.table(columns, names=names).to_pandas().set_axis(numbers)
    return frame.loc[
        :, [bool(name) or (frame.iloc[:, i] != "").any() for i, name in enumerate(header)]
    ]


def _header_position(head: list[list[str]], wanted: Collection[str]) -> int:
    for position, cells in enumerate(head):
        if has_columns(cells, wanted):
            return position
    widths = [sum(map(bool, cells)) for cells in head]
    tally = Counter(width for width in widths if width > 1) or Counter(widths)
    usual = max(tally, key=lambda width: (tally[width], width))
    # A header may leave a few columns unnamed, as it does a saved index; a title ends early.
    return next(
        position
        for position, (cells, width) in enumerate(zip(head, widths, strict=True))
        if width > usual / 2 and any(cells[usual - 1 :])
    )


def _body(path: Path, rows: Iterable[NumberedRow], header: list[str]) -> Iterator[NumberedRow]:
    width, short = len(header), []
    n_named = max(place for place, name in enumerate(header, 1) if name)
    for number, cells in rows:
        if any(cells[width:]):
            raise UserError(
                f"{path}: row {number} has {len(cells)} cells, but the header has {width}. Put "
                "quotes around a value that holds the delimiter, or name every column."
            )
        if 1 < len(cells) < n_named:
            short.append(number)
        if cells != header:  # files that were joined repeat it
            yield number, cells[:width] + [""] * (width - len(cells))
    if short:
        warn(
            f"{path}: row(s) {examples(short)} have fewer cells than the header. The last ones "
            "count as empty; if an earlier one is missing, the values are in the wrong columns."
        )
