"""What the user asked of `dsml add`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, PositiveInt

from pipeline.params.base import StrictModel, parse_block
from pipeline.params.labels import TableFormat

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _listed(value: Any) -> Any:
    """Python callers may give one value for a flag that repeats, or a dict for OLD=NEW."""
    if isinstance(value, dict):
        return [f"{old}={new}" for old, new in value.items()]
    return value if isinstance(value, list | tuple) else [value]


def _names(value: Any) -> Any:
    return comma_separated(value) if isinstance(value, str) else value or []


Texts = Annotated[list[str], BeforeValidator(_listed), Field(default=[])]
Names = Annotated[list[str], BeforeValidator(_names), Field(default=[])]
Paths = Annotated[list[Path], BeforeValidator(_listed), Field(default=[])]


class AddRequest(StrictModel):
    """The command's arguments, which `dsml add --help` describes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str
    path: Path
    a: str | None = None
    b: str | None = None
    pattern: str | None = None
    regex: str | None = None
    table: Paths
    file_column: str | None = None
    file_prefix: str | None = None
    join: Paths
    key: Texts
    group: str | None = None
    split: str | None = None
    fold: str | None = None
    weight: str | None = None
    partial: bool = False
    bins: Texts
    rename: Texts
    unknown: Texts
    keep: Texts
    drop: Texts
    min_count: PositiveInt | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: str | None = None
    extractor: str | None = None
    best: bool = False
    options: dict[str, Any] = Field(default={})
    max_lost: float | None = None
    copy_data: bool = Field(False, alias="copy")  # pydantic has a method of that name
    dry_run: bool = False
    unlabelled: bool = False
    classes_a: Names
    classes_b: Names
    prompt: str | None = None
    describe: Texts
    reader: str | None = None
    conflicts: str | None = None
    fill_by: str | None = None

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
