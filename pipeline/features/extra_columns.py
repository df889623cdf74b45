"""A table of extra columns beside the media, such as prices or sensor readings."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.errors import UserError, examples
from pipeline.features.matching import match_files
from pipeline.features.tables import feature_columns, table_features, table_options
from pipeline.readers.tables.read import read_table


def split_settings(settings: dict[str, Any]) -> tuple[str, str, dict[str, Any]]:
    """Return the table's name, its column of file names, and the options for reading it."""
    options = dict(settings)
    if not options.get("table"):
        raise UserError(
            "a table beside the media needs `table: FILE`, with a row for each file. For a table "
            "of features alone, write `features: {extractor: table}` without a list."
        )
    return str(options.pop("table")), str(options.pop("file_column", "file_name")), options


def read_extra_columns(
    settings: dict[str, Any],
    table_file: Path,
    ids: list[str],
    folder: Path,
    label_columns: Collection[str] = (),
    columns: list[str] | None = None,
) -> tuple[list[str], dict[str, np.ndarray]]:
    """Return the columns' names, and a row for each of the files `ids` that the table lists.

    Without `columns`, all numeric columns are taken, except the `label_columns`.
    """
    _, file_column, rest = split_settings(settings)
    options = table_options(rest)
    table = read_table(table_file, options, [file_column, *(columns or ())])
    columns = columns or feature_columns(table, options, [file_column, *label_columns])
    matched = match_files(table_file, table.text(file_column), ids, folder).ids
    if len(twice := matched[matched.notna() & matched.duplicated()]):
        raise UserError(f"{table_file} has several rows for {examples(twice)}. Keep one of each.")
    # A gap in the row of some other file must stop nothing.
    table, matched = replace(table, cells=table.cells[matched.notna()]), matched.dropna()
    values = table_features(table, options, columns).values
    return columns, dict(zip(matched, values, strict=True))
