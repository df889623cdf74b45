"""The items that are left out of a data set's table, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pipeline.errors import examples


@dataclass
class LeftOut:
    """Ids by reason. `lost` items count against `max_lost`; `filtered` ones were asked for."""

    lost: dict[str, list[str]] = field(default_factory=dict)
    filtered: dict[str, list[str]] = field(default_factory=dict)

    def add(self, reason: str, ids: Iterable[str], *, on_purpose: bool = False) -> None:
        if listed := list(ids):
            (self.filtered if on_purpose else self.lost).setdefault(reason, []).extend(listed)

    @property
    def n_lost(self) -> int:
        return sum(map(len, self.lost.values()))

    @property
    def n_filtered(self) -> int:
        return sum(map(len, self.filtered.values()))

    def rows(self) -> list[tuple[str, str]]:
        return [(id_, reason) for reason, ids in (self.lost | self.filtered).items() for id_ in ids]


def summarise(by_reason: dict[str, list[str]]) -> str:
    """An indented line per reason, with its count and first examples."""
    return "".join(
        f"\n  {len(ids):,} × {reason}: {examples(ids)}" for reason, ids in by_reason.items()
    )
