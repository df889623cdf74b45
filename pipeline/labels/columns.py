"""Collecting named columns for each item, from paths, label tables and joins."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pipeline.console import warn
from pipeline.errors import UserError, examples, suggestion
from pipeline.extractors.table import open_feature_table, row_ids, table_options
from pipeline.files import is_within
from pipeline.imports import call_user_code
from pipeline.labels.losses import LeftOut
from pipeline.labels.matching import FileMatcher
from pipeline.params.labels import Join
from pipeline.params.schema import Dataset
from pipeline.patterns import PathPattern
from pipeline.readers.tables.grid import clean, numbered
from pipeline.readers.tables.read import read_table
from pipeline.readers.tables.table import Table


class Columns:
    """Text columns, indexed by id. An item leaves the frame when a source has nothing for it."""

    def __init__(self, dataset: Dataset, ids: Sequence[str], left_out: LeftOut) -> None:
        self.dataset, self.labels, self.left_out = dataset, dataset.labels, left_out
        self.frame = pd.DataFrame(index=pd.Index(ids, dtype=str))
        self._tables: dict[str, Table] = {}  # the table that each column came from
        self._ids = ids
        self._missing = list(dict.fromkeys(self.labels.own_columns()))
        self._offered: list[str] = []

    def collect(self) -> pd.DataFrame:
        labels = self.labels
        if self.dataset.is_table:
            self._from_feature_table()
        if text := labels.pattern or labels.regex:
            self._from_paths(PathPattern(text, regex=bool(labels.regex)))
        if labels.table:
            wanted = [labels.file_column, *([] if labels.join else self._missing)]
            paths = self.dataset.tables_named(labels.table)
            self._by_file([read_table(path, labels, wanted) for path in paths])
        if labels.reader:
            self._by_file([self._call_reader(labels.reader)])
        if labels.join:
            self._by_key(labels.join)
        for name in self._missing:
            if not self._offered:
                raise UserError(
                    "say where the labels are, with one of pattern, regex, table or reader."
                )
            raise UserError(
                f"there is no column or placeholder {name!r}. {suggestion(name, self._offered)}"
            )
        return self.frame

    def numbers(self, name: str) -> pd.Series:
        """A collected column as numbers, with the decimal mark of the whole table it came from."""
        table = self._tables.get(name)
        column = Table(Path(self.dataset.path), self.frame[[name]])
        if table:
            column.cells.attrs = table.cells.attrs
        source = table or column
        mark = source.decimal_mark([name, *source.numeric_columns()])
        return pd.Series(column.floats(name, mark), self.frame.index)

    def _from_feature_table(self) -> None:
        options = table_options(self.dataset.features.model_dump())
        table = open_feature_table(Path(self.dataset.path), options, self._missing)
        self.frame = self.frame.join(self._take(table).set_axis(row_ids(table, options)))

    def _from_paths(self, pattern: PathPattern) -> None:
        matches = {
            id_: found for id_ in self.frame.index if (found := pattern.match(id_)) is not None
        }
        if not matches:
            raise UserError(
                f"{pattern.text!r} fits none of the {len(self.frame):,} paths, such as "
                f"{examples(self.frame.index)}. It must fit the whole path below `path`."
            )
        if unclear := [id_ for id_ in matches if pattern.is_ambiguous(id_)]:
            warn(
                f"{pattern.text!r} fits {len(unclear):,} path(s) in several ways; {unclear[0]!r} "
                f"was read as {matches[unclear[0]]}. If that is wrong, use `regex` or `rename`."
            )
        self._offered += pattern.names
        names = [name for name in self._missing if name in pattern.names]
        self._missing = [name for name in self._missing if name not in names]
        cells = [[clean(found[name]) for name in names] for found in matches.values()]
        self._merge(
            pd.DataFrame(cells, list(matches), names, dtype=str),
            "the path does not fit the pattern",
        )

    def _call_reader(self, import_path: str) -> Table:
        rows = call_user_code(import_path, Path(self.dataset.path))
        if not isinstance(rows, pd.DataFrame):
            raise UserError(
                f"{import_path} must return a pandas DataFrame, not {type(rows).__name__}."
            )
        return Table(Path(import_path), numbered(rows))

    def _by_file(self, tables: list[Table]) -> None:
        names = list(self._take(tables[0]))
        rows = pd.concat([self._rows_by_file(table, names) for table in tables])
        if len(twice := rows.index[rows.index.duplicated()]):
            raise UserError(
                f"{examples(twice)} has a row in more than one of "
                f"{examples(t.path for t in tables)}. Keep one."
            )
        self._merge(rows, f"no row in {tables[0].path.name}")

    def _rows_by_file(self, table: Table, names: list[str]) -> pd.DataFrame:
        typed, folder = table.text(self.labels.file_column), self.dataset.folder
        inside = is_within(table.path, folder)
        beside = (
            table.path.resolve().parent.relative_to(folder.resolve()).as_posix() if inside else ""
        )
        ids = _match_files(table, typed, FileMatcher(self._ids, beside))
        unmatched = typed[ids.isna()]
        if ids.isna().all():
            raise UserError(
                f"{table.path}: none of its {len(typed):,} names fits any of the "
                f"{len(self._ids):,} files. The table has {examples(typed)}; the folder has "
                f"{examples(self._ids)}. Check `file_column`."
            )
        reason = f"a row of {table.path.name} has no file"
        self.left_out.add(reason, (name or f"row {row}" for row, name in unmatched.items()))
        return _one_row_each(table, table.texts(names), ids.dropna())

    def _by_key(self, join: Join) -> None:
        if join.key not in self.frame:
            raise UserError(
                f"join: there is no {join.key!r} to join on. {suggestion(join.key, self._offered)}"
            )
        table = read_table(self.dataset.folder / join.table, join, [join.key, *self._missing])
        keys = table.text(join.key)
        by_key = _one_row_each(table, self._take(table), keys[keys != ""])
        own = self.frame[join.key]
        if not own.isin(by_key.index).any():
            raise UserError(
                f"{table.path}: no {join.key} fits. The table has {examples(by_key.index)}; the "
                f"items have {examples(own.unique())}. Spell them alike."
            )
        found = own[own.isin(by_key.index)]
        self._merge(
            by_key.loc[found].set_axis(found.index), f"its {join.key} is not in {table.path.name}"
        )

    def _take(self, table: Table) -> pd.DataFrame:
        """The columns still missing that this table has."""
        self._offered += table.columns
        names = [name for name in self._missing if table.has(name)]
        self._missing = [name for name in self._missing if name not in names]
        self._tables |= dict.fromkeys(names, table)
        return table.texts(names)

    def _merge(self, columns: pd.DataFrame, reason: str) -> None:
        present = self.frame.index.isin(columns.index)
        self.left_out.add(reason, self.frame.index[~present])
        self.frame = self.frame[present].join(columns)


def _match_files(table: Table, typed: pd.Series, matcher: FileMatcher) -> pd.Series:
    """Each row's id, or None where no file fits."""
    fits = {name: matcher.candidates(name) for name in typed.unique() if name}
    if unclear := [name for name, ids in fits.items() if len(ids) > 1]:
        raise UserError(
            f"{table.path}: {len(unclear):,} name(s) fit several files, such as "
            f"{examples(unclear)}; {unclear[0]!r} fits {examples(fits[unclear[0]])}. Give the "
            "folder in the table too."
        )
    ids = {name: found[0] for name, found in fits.items() if found}
    # If the table says both `a.wav` and `old/a.wav`, the second is another file.
    precise = {id_ for name, id_ in ids.items() if not matcher.is_longer_than(name, id_)}
    ids = {
        n: id_ for n, id_ in ids.items() if id_ not in precise or not matcher.is_longer_than(n, id_)
    }
    return typed.map(ids)


def _one_row_each(table: Table, columns: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    """Index `columns` by `keys`. A key may repeat only with the same values."""
    rows = columns.loc[keys.index]
    distinct = keys[~pd.concat([keys, rows], axis=1, ignore_index=True).duplicated()]
    for key in distinct[distinct.duplicated()]:
        first, second = distinct.index[distinct == key][:2]
        raise UserError(
            f"{table.path}: {key!r} has different labels in rows {first} and {second}: "
            f"{rows.loc[first].tolist()} and {rows.loc[second].tolist()}. Keep one of them."
        )
    return rows.loc[distinct.index].set_axis(distinct.to_numpy())
