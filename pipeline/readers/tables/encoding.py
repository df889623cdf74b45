"""Reading a file as text."""

import codecs
import gzip
import math
import re
from functools import partial
from pathlib import Path

from charset_normalizer import from_bytes

from pipeline.errors import UserError
from pipeline.utils.messages import warn

# A table has too little prose to tell one legacy code page from another, so the only one on
# offer is the most common: what Excel writes in western Europe and the Americas.
_LEGACY = ["cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_REMEDY = "save it as UTF-8, or set `encoding` (--encoding), such as gb18030, cp932 or cp1251."


def read_text(path: Path, encoding: str | None) -> str:
    """The file's text. `encoding` is used unless the file starts with a byte order mark."""
    raw = path.read_bytes()
    if path.suffix.lower() == ".gz":
        raw = gzip.decompress(raw)
    if encoding and not raw.startswith(_BYTE_ORDER_MARKS):
        text = _decode_as(path, raw, encoding)
    else:
        text = _decode(path, raw)
    if "\0" in text:
        raise UserError(f"{path} is not text. Give it its true extension, or save it as CSV.")
    # Files that were concatenated have a mark at each seam; DOS programs end a file with ^Z.
    return text.replace("\ufeff", "").rstrip("\x1a")


def _decode_as(path: Path, raw: bytes, encoding: str) -> str:
    try:
        return raw.decode(encoding)
    except LookupError:
        raise UserError(f"{path}: there is no encoding {encoding!r}; {_REMEDY}") from None
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not {encoding} text, since byte {error.start:,} does not fit; {_REMEDY}"
        ) from None


def _decode(path: Path, raw: bytes) -> str:
    # The library rejects text that is unlike prose, as tables are, unless `threshold` is off.
    read = partial(from_bytes, raw, threshold=math.inf, preemptive_behaviour=False)
    # It would also take valid UTF-8 such as 20°C for cp1252, so that is offered only afterwards.
    match = read(cp_isolation=_WIDE if b"\0" in raw else ["utf_8"]).best()
    match = match or read(cp_isolation=_LEGACY).best()
    if match is None:
        raise UserError(f"{path} is neither Unicode nor Windows-1252 text; {_REMEDY}")
    text = str(match)
    if match.encoding == "cp1252" and (letter := re.search(r"[^\x00-\x7f]", text)):
        nearby = text[max(letter.start() - 20, 0) : letter.start() + 20]
        word = next(w for w in re.split(r'[ \t\r\n,;|"]', nearby) if not w.isascii())
        warn(
            f"{path} is not Unicode, so it was read as Windows-1252 (cp1252), which gives "
            f"{word!r}. If that is wrong, {_REMEDY}"
        )
    return text
