"""What the user asked of `dsml add`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.params.base import parse_block
from pipeline.params.labels import TableFormat

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass
class AddRequest:
    """The command's arguments, which `dsml add --help` describes."""

    name: str
    path: Path
    a: str | None
    b: str | None
    pattern: str | None
    regex: str | None
    table: list[Path]
    file_column: str | None
    file_prefix: str | None
    join: list[Path]
    key: list[str]
    group: str | None
    split: str | None
    fold: str | None
    weight: str | None
    partial: bool
    bins: list[str]
    rename: list[str]
    unknown: list[str]
    keep: list[str]
    drop: list[str]
    min_count: int | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    sheet: str | None
    header: str | None
    extractor: str | None
    best: bool
    options: list[str]
    max_lost: float | None
    copy: bool
    dry_run: bool

    def given(self, *flags: str) -> dict[str, Any]:
        """Those of the flags that have a value."""
        return {flag: getattr(self, flag) for flag in flags if getattr(self, flag) is not None}

    def table_format(self) -> TableFormat:
        keys = self.given("encoding", "decimal", "sheet")
        if self.delimiter is not None:
            keys["delimiter"] = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
        if self.header is not None:
            keys["header"] = comma_separated(self.header)
        return parse_block(TableFormat, keys, "")


def comma_separated(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]
