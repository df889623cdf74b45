"""Telling a text file's encoding, or saying that it cannot be told."""

import codecs
import re
from pathlib import Path

from pipeline.errors import UserError
from pipeline.utils.console import warn

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WESTERN = set("àáâãäåæçèéêëìíîïñòóôõöøùúûüßÀÁÂÄÅÆÇÉÍÑÓÖØÚÜ€£°µ²®©«»“”‘’–—…™½×\xa0")


def read_text(path: Path, encoding: str | None) -> str:
    raw = path.read_bytes()
    marked = next((name for mark, name in _MARKS if raw.startswith(mark)), None)
    encoding = marked or encoding or _unmarked_utf16(raw)
    try:
        text = raw.decode(encoding or "utf-8")
    except LookupError:
        raise UserError(
            f"{path}: there is no encoding {encoding!r}. Try cp1252 or gb18030."
        ) from None
    except UnicodeDecodeError as error:
        if encoding:
            raise UserError(
                f"{path} is not {encoding} text: byte {error.start:,} does not fit. Save it as "
                "UTF-8, or give the right `encoding`."
            ) from None
        text = _legacy(path, raw, error.start)
    if "\0" in text:
        raise UserError(
            f"{path} is not a text table. Give it its true extension, or save it as CSV."
        )
    return text.replace("\ufeff", "").rstrip("\x1a")


def _unmarked_utf16(raw: bytes) -> str | None:
    even, odd = raw[:2000:2].count(0), raw[1:2000:2].count(0)
    if max(even, odd) <= min(len(raw), 2000) / 8:
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _legacy(path: Path, raw: bytes, first_bad_byte: int) -> str:
    """Accept Windows' Western encoding where the result looks Western; ask about all others."""
    text = raw.decode("cp1252", errors="replace")
    words = set(re.findall(r"[A-Za-z]*[^\x00-\x7f][A-Za-z\x80-\uffff]*", text))
    if all(_looks_western(word) for word in words):
        warn(
            f"{path} is not UTF-8, so it was read as Windows-1252, giving "
            f"{max(sorted(words), key=len)!r}. If that is wrong, set `encoding`."
        )
        return text
    from charset_normalizer import from_bytes

    likely = [match.encoding for match in from_bytes(raw[:200_000])][:4] or ["gb18030", "cp1251"]
    line = raw.count(b"\n", 0, first_bad_byte) + 1
    raise UserError(
        f"{path}: line {line} is not UTF-8, and the encoding cannot be told for sure. Save the "
        f"file as UTF-8, or set `encoding`; it may be {', '.join(likely)}."
    )


def _looks_western(word: str) -> bool:
    """Other scripts turn into runs of accented letters, or into symbols."""
    foreign = [letter for letter in word if not letter.isascii()]
    if not set(foreign) <= _WESTERN or re.search(
        r"[^\x00-\x7f]{3}|[a-z][À-Þ]|[A-Za-z][‘“”–—…™€][a-z]", word
    ):
        return False
    return len(foreign) == 1 or len(foreign) <= 0.7 * len(word)
