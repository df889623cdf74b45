"""Comparing cells and column names as a person would."""

import re
import unicodedata
from collections.abc import Collection, Iterable

# A column that the header leaves blank is called this, followed by its place from 1.
UNNAMED = "Unnamed column "
_ESCAPED_FORMULA = re.compile(r"'+(?:[=@\t\r]|[+-](?!\d+(\.\d+)?$))")


def unescaped(cell: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running text as a formula."""
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell


def clean(text: str) -> str:
    """Remove outer and zero-width spaces, and give accents one spelling."""
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text).replace("\u200b", "").strip()


def header_key(name: str) -> str:
    """Headers match whatever their case, and whether they use spaces, _ or -."""
    return re.sub(r"[\s_-]+", "", clean(name).casefold())


def has_columns(cells: Iterable[str], wanted: Collection[str]) -> bool:
    return bool(wanted) and set(map(header_key, wanted)) <= set(map(header_key, cells))
