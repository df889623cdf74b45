"""Finding a source's file: in the mirror, on disk or over HTTP."""

import os
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from urllib.request import url2pathname

from pipeline.errors import UserError
from pipeline.sources.download import DownloadError, download
from pipeline.sources.names import has_file_type, name_in_url
from pipeline.utils import environment
from pipeline.utils.files import list_files
from pipeline.utils.messages import say


def obtain(source: str, url: str, scratch: Path) -> tuple[Path, str]:
    """Return a local copy of `url` and the file's name. A download goes into `scratch`."""
    if found := _in_mirror(source, url):
        say(f"{source}: using {found[0]}")
        return found
    scheme = urlsplit(url).scheme
    if scheme == "file":
        path = Path(local_path(url))
        if not path.is_file():
            raise UserError(f"{url} means {path}, which is not a file. Write file:///full/path.")
        return path, name_in_url(url)
    if scheme not in ("http", "https"):
        raise UserError(f"{url!r} must start with https://, http:// or file://.")
    try:
        return scratch / "download", download(url, scratch / "download")
    except DownloadError as error:
        copy = mirror_name(source, url) if has_file_type(name_in_url(url)) else f"{source}/<file>"
        raise UserError(
            f"Cannot download {url}: {error}. Check the address and the network, or save the "
            f"file as {copy} in a folder and set DSML_MIRROR to that folder."
        ) from error


def local_path(url: str) -> str:
    """Convert a file:// address. On Windows it may name a drive or a network share."""
    _, host, path, *_ = urlsplit(url)
    if host.endswith(":"):  # file://C:/data, which lacks the third slash
        path = f"/{host}{path}"
    elif host not in ("", "localhost") and os.name == "nt":
        path = f"//{host}{path}"
    return url2pathname(path)


def mirror_name(source: str, url: str) -> str:
    suffixes = PurePosixPath(name_in_url(url)).suffixes
    return source + "".join(suffixes[-2:] if suffixes[-2:-1] == [".tar"] else suffixes[-1:])


def _in_mirror(source: str, url: str) -> tuple[Path, str] | None:
    if not (mirror := environment.mirror()):
        return None
    if (copy := mirror / mirror_name(source, url)).is_file():
        return copy, name_in_url(url)
    # If only the server knows the file's name, the copy keeps that name, in a folder of its own.
    folder = mirror / source
    if not has_file_type(name_in_url(url)) and folder.is_dir():
        names = list_files(folder)
        if len(names) == 1:
            return folder / names[0], PurePosixPath(names[0]).name
    return None
