"""Reading a file as text."""

import codecs
import gzip
import re

import chardet

from pipeline.errors import UserError
from pipeline.readers.tables.limits import LIMITS, check_size
from pipeline.readers.tables.request import TableFile
from pipeline.utils.messages import warn

# A few accents fit many code pages, and chardet then reads niño as nińo, with less confidence than
# this. Such a table is taken for what Excel writes in western Europe and the Americas.
MIN_CONFIDENCE = 0.025
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_text(file: TableFile) -> str:
    """The file's text. The user's encoding counts unless the file starts with a byte order mark."""
    raw = file.path.read_bytes()
    if file.path.suffix.lower() == ".gz":
        with gzip.open(file.path) as stream:  # seeking counts the bytes without keeping them
            check_size(file, bytes=stream.seek(LIMITS.get().bytes + 1))
        raw = gzip.decompress(raw)
    if len(raw) > LIMITS.get().rows:
        n_lines, n_cells = max(map(raw.count, b"\r\n")), max(map(raw.count, b",;|\t {["))
        check_size(file, rows=n_lines, cells=n_cells)
    named = None if raw.startswith(_BYTE_ORDER_MARKS) else file.form.encoding
    encoding = named or _detect(raw)
    remedy = f"save it as UTF-8, or set {file.advise('encoding')}, such as gb18030 or cp1251."
    try:
        text = raw.decode(encoding)
    except LookupError:
        raise UserError(f"{file}: there is no encoding {encoding!r}; {remedy}") from None
    except UnicodeDecodeError as error:
        raise UserError(
            f"{file} cannot be read as {encoding}{'' if named else ', its likeliest encoding'}, "
            f"since byte {error.start:,} does not fit; {remedy}"
        ) from None
    if "\0" in text:
        raise UserError(f"{file} is not text. Give it its true extension, or save it as CSV.")
    if not (named or encoding.startswith("utf") or text.isascii()):
        words = (word[0] for word in re.finditer(r'[^ \t\r\n,;|"]{1,40}', text))
        sample = next(word for word in words if not word.isascii())
        warn(
            f"{file} is not Unicode, so it was read as {encoding}, which gives {sample!r}. If that "
            f"is wrong, {remedy}"
        )
    # Files that were concatenated have a mark at each seam; DOS programs end a file with ^Z.
    return text.replace("\ufeff", "").rstrip("\x1a")


def _detect(raw: bytes) -> str:
    guess = chardet.detect(
        raw.rstrip(b"\x1a"),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["big5"],  # in which 20°C is a number and a common character
        max_bytes=len(raw) + 1,  # the first accent may be in the last row
        compat_names=False,
    )
    return (guess["confidence"] >= MIN_CONFIDENCE and guess["encoding"]) or "cp1252"
