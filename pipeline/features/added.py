"""Labelled items from outside a data set's `path`. The workspace keeps a copy of each.

A copy lies in a folder that is named after the item's key. A table's row is a JSON file.
"""

import json
import shutil
from pathlib import Path

from pipeline.errors import UserError
from pipeline.utils.files import atomic_file, file_sha256, list_files, write_json

# Starts the id of such an item. dsml ignores hidden folders, so no file of `path` has such an id.
PREFIX = ".added/"
KEY_LENGTH = 16


def added_files(folder: Path | None) -> dict[str, Path]:
    """By id."""
    if not (folder and folder.is_dir()):
        return {}
    return {PREFIX + name: folder / name for name in list_files(folder)}


def keep_copy(folder: Path, key: str, item: Path | dict[str, float | None]) -> None:
    """`item` is a file, or a row's values by column."""
    home = folder / key[:KEY_LENGTH]
    if home.is_dir() and list_files(home):
        return
    if isinstance(item, dict):
        write_json(home / "row.json", item)
        return
    with atomic_file(home / item.name.lstrip(".")) as partial:
        if not item.is_file() or file_sha256(Path(shutil.copyfile(item, partial))) != key:
            raise UserError(f"{item} has changed or is gone since it was shown. Put it back.")


def read_row(file: Path, columns: list[str]) -> list[float | None]:
    values = json.loads(file.read_bytes())
    if missing := [name for name in columns if name not in values]:
        raise UserError(
            f"{file}, a labelled row from another table, lacks the feature {missing[0]!r}. Add its "
            "value there, or list that column in `drop`."
        )
    return [values[name] for name in columns]
