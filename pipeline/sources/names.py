"""Choosing the name of a downloaded file."""

import mimetypes
import re
from contextlib import suppress
from email.message import Message
from pathlib import PurePosixPath, PureWindowsPath
from urllib.parse import unquote, urlsplit

# The extensions of archives and tables. The mimetypes module knows those of images and audio.
_DATA_TYPES = re.compile(
    r".*\.(zip|tar|t?(gz|bz2?|xz|zst)|[ct]sv|txt|tab|data?|(nd)?jsonl?|xml|xls[xm]?|ods|parquet"
    r"|arff|npz|mat)",
    re.IGNORECASE,
)
_SERVER_SCRIPTS = (".php", ".asp", ".aspx", ".cgi", ".jsp")
# Servers send these types for any file, so they do not tell its format.
_VAGUE_TYPES = ("application/octet-stream", "text/plain", "text/html")


def has_file_type(name: str) -> bool:
    """Whether the extension names a format, unlike those of `v1.0`, `get.php` and `latest`."""
    suffix = PurePosixPath(name).suffix.lower()
    return suffix[1:2].isalpha() and suffix not in _SERVER_SCRIPTS


def name_in_url(url: str) -> str:
    return _last_part(unquote(urlsplit(url).path)) or "download"


def served_name(url: str, final_url: str, disposition: str, content_type: str) -> str:
    """Take the first name with a file type: in the URL, from the server, or after redirects."""
    message = Message()
    message["Content-Disposition"], message["Content-Type"] = disposition, content_type
    name, offered = name_in_url(url), _name_in_headers(message)
    # An address such as `get.action` or `rows.csv` may stand for `rows.csv.zip`.
    if offered.startswith(f"{name}.") or (has_file_type(offered) and not _is_known_type(name)):
        return offered
    for candidate in (name, offered, name_in_url(final_url)):
        if has_file_type(candidate):
            return candidate
    kind = message.get_content_type()
    return name if kind in _VAGUE_TYPES else name + (mimetypes.guess_extension(kind) or "")


def _is_known_type(name: str) -> bool:
    kind = mimetypes.guess_type(name)[0] or ""
    return bool(_DATA_TYPES.fullmatch(name)) or kind.startswith(("image/", "audio/"))


def _name_in_headers(message: Message) -> str:
    # A server may send `filename*`, which can hold any character, beside an ASCII `filename`.
    for key, value in message.get_params([], "Content-Disposition"):
        if key == "filename" and isinstance(value, tuple):
            return _last_part(value[2].encode("latin-1").decode(errors="replace"))
    name = message.get_filename("")
    with suppress(UnicodeError):  # Headers are decoded as Latin-1, but servers mostly send UTF-8.
        name = name.encode("latin-1").decode()
    return _last_part(name)


def _last_part(path: str) -> str:
    """Drop folders, so that the file stays in its own, and leading dots, which would hide it."""
    return re.sub(r"[\x00-\x1f]", "", PureWindowsPath("/", path).name).lstrip(".")
