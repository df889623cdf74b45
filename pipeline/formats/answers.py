"""The store of a data set's answers: a CSV file of the labels that people gave. It only grows.

An answer names its item by a key that follows from the item's content, so it survives renaming and
sorting. The rows may be in any order, since their times decide.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime, timedelta
from io import StringIO
from pathlib import Path

from filelock import FileLock

from pipeline.errors import UserError
from pipeline.formats.spreadsheet import write_rows
from pipeline.readers.tables.read import read_table
from pipeline.readers.tables.table import Table
from pipeline.utils.files import atomic_file, file_state, write_text

# `sample` says how the item came to be labelled: "random" or "chosen".
FIELDS = ("a", "b", "group", "sample")
# `keep` confirms a label, and `clear` withdraws the earlier answers. An empty value is "unknown".
ACTIONS = ("set", "keep", "clear")


@dataclass(frozen=True)
class Answer:
    time: str  # UTC, as in 2027-01-31T12:00:00.000Z
    item: str  # the key
    id: str  # the item's id at that time, for people to read
    field: str
    action: str
    value: str
    was: str  # what the person saw before


COLUMNS = [field.name for field in fields(Answer)]
_HEADER = ",".join(COLUMNS).encode()


def timestamp(after: str = "") -> str:
    """The time now, but later than `after`, which a clock that runs ahead may have written."""
    now = datetime.now(UTC)
    with suppress(ValueError, TypeError):
        now = max(now, datetime.fromisoformat(after) + timedelta(milliseconds=1))
    return now.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def current_answers(answers: Iterable[Answer]) -> dict[tuple[str, str], Answer]:
    """The answer in force for each item and field. assets/answers.js has the same rules."""
    current: dict[tuple[str, str], Answer] = {}
    for answer in sorted(answers, key=astuple):
        place = answer.item, answer.field
        if answer.action == "clear":
            current.pop(place, None)
        # Confirming a label on an outdated page must not undo another person's change.
        elif answer.action == "set" or place not in current:
            current[place] = answer
    return current


def read_answers(path: Path) -> list[Answer]:
    if not (path.exists() and path.stat().st_size):
        return []
    return answers_in(read_table(path, None, COLUMNS, allow_empty=True))


def answers_in(table: Table) -> list[Answer]:
    rows = table.texts(COLUMNS)
    is_sound = rows["field"].isin(FIELDS) & rows["action"].isin(ACTIONS) & (rows["item"] != "")
    if not is_sound.all():
        raise UserError(
            f"{table.path}: row {rows.index[~is_sound][0]} is no answer. It needs an item, a field "
            f"({', '.join(FIELDS)}) and an action ({', '.join(ACTIONS)}). Mend or remove it."
        )
    return [Answer(*row) for row in rows.to_numpy().tolist()]


def append_answers(path: Path, answers: Sequence[Answer]) -> tuple[int, ...] | None:
    """When this returns, the answers are on disk. Several processes may call it at once.

    Return the file's state just before, by which a caller can tell that others have written.
    """
    if not path.exists():
        _prepare_folder(path.parent)
    with FileLock(path.with_name(f".{path.name}.lock")):
        before = file_state(path)
        if not _starts_as_we_write_it(path):  # it is new, or a spreadsheet has saved it
            with atomic_file(path) as partial:
                partial.write_bytes(_as_csv(read_answers(path)))
        with path.open("ab+") as file:
            file.seek(-1, os.SEEK_END)
            start = b"" if file.read(1) == b"\n" else b"\n"
            file.write(start + _as_csv(answers).partition(b"\n")[2])
            file.flush()
            os.fsync(file.fileno())
    return before


def _starts_as_we_write_it(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return file.readline().rstrip() == b"\xef\xbb\xbf" + _HEADER


def _as_csv(answers: Iterable[Answer]) -> bytes:
    """The byte order mark makes Excel read it as UTF-8, and tells it from Excel's legacy files."""
    write_rows(text := StringIO(), COLUMNS, map(astuple, answers))
    return text.getvalue().encode("utf-8-sig")


def _prepare_folder(folder: Path) -> None:
    """With `merge=union`, git keeps the new rows of both sides."""
    for name, text in ((".gitattributes", "*.answers.csv merge=union"), (".gitignore", ".*.lock")):
        if not (folder / name).exists():
            write_text(folder / name, text + "\n")
