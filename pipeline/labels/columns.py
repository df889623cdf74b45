"""Collecting named columns for each item, from paths, label tables and joins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from pipeline.errors import UserError, examples, suggestion
from pipeline.features.items import items_of
from pipeline.features.matching import match_files
from pipeline.labels.dropped import LeftOut
from pipeline.params.labels import Join
from pipeline.params.schema import Dataset
from pipeline.readers.tables.grid import numbered
from pipeline.readers.tables.names import clean
from pipeline.readers.tables.read import read_table
from pipeline.readers.tables.table import Table
from pipeline.utils.imports import call_user_code
from pipeline.utils.messages import warn
from pipeline.utils.patterns import PathPattern


@dataclass
class Gap:
    """The items for which one source of labels has nothing."""

    reason: str
    ids: pd.Index
    from_table: bool  # otherwise from the pattern, which also selects the data set's files


class Columns:
    """Gathers the columns that a `labels` block names, as text, indexed by the items' ids.

    Each source supplies the named columns that no earlier source had. Where a source has nothing
    for an item, the item's cells are "" and `gaps` says why.
    """

    def __init__(self, dataset: Dataset, ids: Sequence[str], left_out: LeftOut) -> None:
        self.dataset, self.labels, self.left_out = dataset, dataset.labels, left_out
        self.items = items_of(dataset)
        self.frame = pd.DataFrame(index=pd.Index(ids, dtype=str))
        self.gaps: list[Gap] = []
        self._tables: dict[str, Table] = {}  # the table that each column came from
        self._available: list[str] = []  # every column seen, to suggest one for a misspelling
        self._missing = list(dict.fromkeys(self.labels.own_columns()))

    def collect(self) -> pd.DataFrame:
        labels, find_tables = self.labels, self.dataset.find_tables
        if own := self.items.own_table(self._missing):
            self._from_feature_table(*own)
        if text := labels.pattern or labels.regex:
            self._from_paths(PathPattern(text, regex=bool(labels.regex)))
        # A join on the file column is a second table with a row per file.
        by_file = self.items.has_files and labels.file_column not in self.frame
        if by_file and labels.file_column not in labels.roles().values():
            self._missing = [name for name in self._missing if name != labels.file_column]
        if labels.table:
            wanted = [labels.file_column, *([] if labels.join else self._missing)]
            self._by_file([read_table(p, labels, wanted) for p in find_tables(labels.table)])
        if labels.reader:
            self._by_file([self._call_reader(labels.reader)])
        for join in labels.joins:
            wanted = [join.key, *(self._missing if join is labels.joins[-1] else [])]
            tables = [read_table(path, join, wanted) for path in find_tables(join.table)]
            if by_file and join.key == labels.file_column:
                self._by_file(tables)
            else:
                self._by_key(join, tables)
        if labels.unlabelled and not (labels.table or labels.reader):
            absent = [rule.column for rule in (labels.a, labels.b) if rule.column in self._missing]
            self.frame[absent] = ""
            self._missing = [name for name in self._missing if name not in absent]
        for name in self._missing:
            if not self._available:
                raise UserError(
                    "say where the labels are, with one of pattern, regex, table or reader."
                )
            raise UserError(
                f"there is no column or placeholder {name!r}. {suggestion(name, self._available)}"
            )
        return self.frame

    def numbers(self, name: str) -> pd.Series:
        """A collected column as numbers, with the decimal mark of the whole table it came from."""
        table = self._tables.get(name)
        cells = self.frame[[name]]
        column = replace(table, cells=cells) if table else Table(self.items.path, cells)
        source = table or column
        mark = source.decimal_mark([name, *source.numeric_columns()])
        return pd.Series(column.floats(name, mark), self.frame.index)

    def _from_feature_table(self, table: Table, ids: list[str]) -> None:
        columns = table.texts(self._claim_columns([table]))
        self.frame = self.frame.join(columns.set_axis(ids)).fillna("")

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
        self._available += pattern.names
        names = [name for name in self._missing if name in pattern.names]
        self._missing = [name for name in self._missing if name not in names]
        cells = [[clean(found[name]) for name in names] for found in matches.values()]
        rows = pd.DataFrame(cells, list(matches), names, dtype=str)
        self._merge(rows, "the path does not fit the pattern", from_table=False)

    def _call_reader(self, import_path: str) -> Table:
        rows = call_user_code(import_path, self.dataset.root, Path(self.dataset.path))
        if not isinstance(rows, pd.DataFrame):
            raise UserError(
                f"{import_path} must return a pandas DataFrame, not {type(rows).__name__}."
            )
        return Table(Path(import_path), numbered(rows))

    def _by_file(self, tables: list[Table]) -> None:
        names = self._claim_columns(tables)
        rows = _stacked(tables, [self._rows_by_file(table, names) for table in tables])
        if rows.index.empty:
            typed = tables[0].text(self.labels.file_column)
            raise UserError(
                f"{tables[0].path}: none of its {len(typed):,} names fits any of the "
                f"{len(self.frame):,} files. The table has {examples(typed)}; the folder has "
                f"{examples(self.frame.index)}. Check `file_column` (--file-column)."
            )
        self._merge(rows, f"no row in {tables[0].path.name}")

    def _rows_by_file(self, table: Table, names: list[str]) -> pd.DataFrame:
        labels = self.labels
        table.require_sound([labels.file_column])
        typed = table.text(labels.file_column)
        found = match_files(
            table.path, typed, self.frame.index, self.items.folder, labels.file_prefix
        )
        without_file = typed[found.ids.isna() & ~found.elsewhere]
        self.left_out.add(
            f"a row of {table.path.name} has no file",
            (name or f"row {row}" for row, name in without_file.items()),
        )
        self.left_out.add(
            f"a row of {table.path.name} is for another folder",
            typed[found.elsewhere],
            "filtered",
        )
        return _one_row_each(table, table.texts(names), found.ids.dropna(), typed)

    def _by_key(self, join: Join, tables: list[Table]) -> None:
        if join.key not in self.frame:
            raise UserError(
                f"join: there is no {join.key!r} to join on. A key comes from the paths or from an "
                f"earlier table. {suggestion(join.key, self._available)}"
            )
        names, parts = self._claim_columns(tables), []
        for table in tables:
            table.require_sound([join.key])
            keys = table.text(join.key)
            parts.append(_one_row_each(table, table.texts(names), keys[keys != ""], keys))
        by_key, own = _stacked(tables, parts), self.frame[join.key]
        found = own[own.isin(by_key.index)]
        if found.empty:
            raise UserError(
                f"{tables[0].path}: no {join.key} fits. The table has {examples(by_key.index)}; "
                f"the items have {examples(own.unique())}. Spell them alike."
            )
        reason = f"its {join.key} is not in {tables[0].path.name}"
        self._merge(by_key.loc[found].set_axis(found.index), reason)

    def _claim_columns(self, tables: list[Table]) -> list[str]:
        """The missing columns that these tables have, which are then no longer missing."""
        self._available += tables[0].columns
        names = [name for name in self._missing if tables[0].has(name)]
        for table in tables:
            table.require_sound(names)
        self._missing = [name for name in self._missing if name not in names]
        self._tables |= dict.fromkeys(names, tables[0])
        return names

    def _merge(self, rows: pd.DataFrame, reason: str, *, from_table: bool = True) -> None:
        absent = self.frame.index[~self.frame.index.isin(rows.index)]
        self.gaps.append(Gap(reason, absent, from_table))
        self.frame = self.frame.join(rows.reindex(self.frame.index, fill_value=""))


def _one_row_each(
    table: Table, columns: pd.DataFrame, keys: pd.Series, typed: pd.Series
) -> pd.DataFrame:
    """Index `columns` by `keys`. A key may repeat only with the same values."""
    rows = columns.loc[keys.index]
    distinct = keys[~pd.concat([keys, rows], axis=1, ignore_index=True).duplicated()]
    for key in distinct[distinct.duplicated()]:
        first, second = distinct.index[distinct == key][:2]
        remedy = "Keep one of them."
        if Path(typed[first]).parent != Path(typed[second]).parent:
            remedy = (
                f"They say {typed[first]!r} and {typed[second]!r}; give the folder that is this "
                "data set as `file_prefix` (--file-prefix)."
            )
        raise UserError(
            f"{table.path}: {key!r} has different labels in rows {first} and {second}: "
            f"{rows.loc[first].tolist()} and {rows.loc[second].tolist()}. {remedy}"
        )
    return rows.loc[distinct.index].set_axis(distinct.to_numpy())


def _stacked(tables: list[Table], parts: list[pd.DataFrame]) -> pd.DataFrame:
    """The rows of several tables as one. They may overlap only where they agree."""
    rows = pd.concat(parts)
    keys = rows.index.to_series()
    rows = rows[~pd.concat([keys, rows], axis=1, ignore_index=True).duplicated().to_numpy()]
    if len(twice := rows.index[rows.index.duplicated()]):
        raise UserError(
            f"{examples(twice)} has different labels in {examples(t.path for t in tables)}. "
            "Keep one row."
        )
    return rows
