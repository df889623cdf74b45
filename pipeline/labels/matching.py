"""Finding the item that a table's file name means."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from posixpath import splitext

from pipeline.patterns import normal_path


class FileMatcher:
    """Tries the whole path, then its end, then both without regard to case or extension."""

    def __init__(self, ids: Iterable[str], folder: str = "") -> None:
        self._by_path = {normal_path(id_): id_ for id_ in ids}
        self._folder = normal_path(folder)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._by_path:
            name = path.rpartition("/")[2].casefold()
            for key in {name, splitext(name)[0]}:
                index[key].append(path)
        return index

    def candidates(self, typed: str) -> list[str]:
        """The ids that fit best; more than one means that the name is ambiguous."""
        wanted = normal_path(typed)
        for path in (normal_path(f"{self._folder}/{wanted}"), wanted):
            if path in self._by_path:
                return [self._by_path[path]]
        alike = self._by_stem.get(wanted.rpartition("/")[2].casefold(), [])
        for spell in (str, str.casefold, lambda path: splitext(path)[0].casefold()):
            name = wanted if spell is str else wanted.casefold()
            fits = [path for path in alike if f"/{spell(path)}".endswith(f"/{name}")]
            fits = fits or _longest([p for p in alike if name.endswith(f"/{spell(p)}")])
            if fits:
                return [self._by_path[path] for path in fits]
        return []

    def is_longer_than(self, typed: str, id_: str) -> bool:
        """Whether the match ignored leading folders of the typed name."""
        return normal_path(typed).count("/") > normal_path(id_).count("/")


def _longest(paths: list[str]) -> list[str]:
    depth = max((path.count("/") for path in paths), default=0)
    return [path for path in paths if path.count("/") == depth]
