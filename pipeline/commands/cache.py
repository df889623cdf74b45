"""`dsml cache`."""

from pipeline.console import say, show_table
from pipeline.errors import UserError, suggestion
from pipeline.extraction.cache import cache_root, remove, shelves


def show_cache() -> None:
    rows = [
        [s.extractor, s.folder.name, f"{s.n_files:,}", f"{s.n_bytes / 1e6:,.1f}"] for s in shelves()
    ]
    print(cache_root())
    show_table("", ["Extractor", "Key", "Files", "MB"], rows)


def clear_cache(which: str | None) -> None:
    found = shelves()
    chosen = [shelf for shelf in found if which in (None, shelf.extractor, shelf.folder.name)]
    if which and not chosen:
        raise UserError(
            f"Nothing is cached for {which!r}. {suggestion(which, [s.extractor for s in found])}"
        )
    for shelf in chosen:
        remove(shelf)
    say(f"Removed the features of {sum(shelf.n_files for shelf in chosen):,} file(s).")
