"""Finding a source's file: in the mirror, on disk or over HTTP."""

import sys
import time
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

import pooch
import requests

from pipeline.errors import UserError
from pipeline.utils import environment
from pipeline.utils.console import say, warn

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 0.5
TIMEOUT_SECONDS = 30
_WORTH_RETRYING = (408, 429)


def file_name(url: str) -> str:
    name = PurePosixPath(unquote(urlsplit(url).path)).name
    return name if name not in ("", "..") else "download"


def mirror_name(source: str, url: str) -> str:
    suffixes = PurePosixPath(file_name(url)).suffixes
    return source + "".join(suffixes[-2:] if suffixes[-2:-1] == [".tar"] else suffixes[-1:])


def obtain(source: str, url: str, scratch: Path) -> Path:
    """Return a local path for `url`, downloading into `scratch` if there is none."""
    mirror = environment.mirror()
    if mirror and (copy := mirror / mirror_name(source, url)).is_file():
        say(f"{source}: using {copy}")
        return copy
    parts = urlsplit(url)
    if parts.scheme == "file":
        return Path(unquote(parts.path))
    if parts.scheme not in ("http", "https"):
        raise UserError(f"{url!r} must start with https://, http:// or file://.")
    target = scratch / "download"
    download = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=2**18, timeout=TIMEOUT_SECONDS
    )
    for attempt in range(1, ATTEMPTS + 1):
        try:
            download(url, str(target), None)
            break
        except requests.RequestException as error:
            cause, temporary = _explain(error)
            if attempt == ATTEMPTS or not temporary:
                raise UserError(
                    f"Cannot download {url}: {cause}. Check the address and the network, or save "
                    f"the file as {mirror_name(source, url)} in a folder and set DSML_MIRROR to it."
                ) from error
            warn(f"{source}: {cause}; trying again ({attempt + 1} of {ATTEMPTS}).")
            time.sleep(FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
    return target


def _explain(error: requests.RequestException) -> tuple[str, bool]:
    """Return the cause, and whether it may pass."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        return f"the server answered {status}", status >= 500 or status in _WORTH_RETRYING
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the download was cut off", True
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate was not accepted", False
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server cannot be reached", True
    return str(error), False
