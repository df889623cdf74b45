"""The `labels` block of a data set."""

from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from pipeline.params.base import Block


class TableFormat(Block):
    """Needed only where the file itself leaves doubt."""

    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True)


class ColumnRule(Block):
    column: str

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: Any) -> Any:
        return {"column": data} if isinstance(data, str) else data


class LabelRule(ColumnRule):
    """Applied in the order of the fields."""

    bins: list[FiniteFloat] | None = None
    rename: dict[str, str] = Field(default_factory=dict)
    keep: list[str] | None = None
    drop: list[str] = Field(default_factory=list)
    min_count: PositiveInt = 1

    @model_validator(mode="after")
    def _rising_bins(self) -> Self:
        edges = self.bins
        if edges is not None and (len(edges) < 2 or any(a >= b for a, b in pairwise(edges))):
            raise ValueError("bins must be two or more edges in rising order.")
        return self


class SplitRule(ColumnRule):
    test: list[str] | None = None


class Join(TableFormat):
    table: str
    key: str


class Labels(TableFormat):
    pattern: str | None = None
    regex: str | None = None
    table: str | None = None
    reader: str | None = None
    depends: list[str] = Field(default_factory=list)  # the files that `reader` reads
    file_column: str = "file_name"
    join: Join | None = None
    a: LabelRule
    b: LabelRule
    group: str | None = None
    split: SplitRule | None = None
    min_pair_count: PositiveInt = 1

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        for first, second in (("pattern", "regex"), ("table", "reader")):
            if getattr(self, first) and getattr(self, second):
                raise ValueError(f"give either {first} or {second}, not both.")
        if self.a == self.b:
            raise ValueError(f"a and b are both {self.a.column!r}. Name two different columns.")
        return self

    def roles(self) -> dict[str, str]:
        """The column behind each of a, b, group and split that is set."""
        split = self.split.column if self.split else None
        columns = {"a": self.a.column, "b": self.b.column, "group": self.group, "split": split}
        return {role: column for role, column in columns.items() if column}

    def table_names(self) -> list[str]:
        """Every file that this block reads, as a name relative to the data set's folder."""
        return [name for name in (self.table, self.join.table if self.join else None) if name]

    def own_columns(self) -> list[str]:
        """Columns that must never become features."""
        return [*self.roles().values(), *([self.join.key] if self.join else [])]
