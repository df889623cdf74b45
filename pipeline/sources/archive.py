"""Unpacking the wanted files of a tar or zip archive, and nothing outside its folder."""

import lzma
import shutil
import stat
import tarfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

from pipeline.errors import UserError, examples
from pipeline.utils.console import progress
from pipeline.utils.files import is_clutter
from pipeline.utils.patterns import PathPattern, normal_path

SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
MAX_MEMBERS = 5_000_000
_SERVER_SCRIPTS = (".php", ".asp", ".aspx", ".cgi", ".jsp")
_UTF8_FLAG = 0x800
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, RuntimeError)


@dataclass
class _Member:
    name: str
    size: int
    is_plain_file: bool
    open: Callable[[], Any]


def is_archive(name: str, file: Path) -> bool:
    """By name, or by content where the address has no file type, as in `v1.0` or `get.php`."""
    suffix = Path(name).suffix.lower()
    if suffix[1:2].isalpha() and suffix not in _SERVER_SCRIPTS:
        return name.lower().endswith(SUFFIXES)
    return zipfile.is_zipfile(file) or tarfile.is_tarfile(file)


def unpack(archive: Path, include: list[str], max_bytes: float, target: Path) -> None:
    """Paths are taken without the archive's top folder, if all its files share one."""
    try:
        with _members(archive) as members:
            kept = _choose(_checked(members, max_bytes), include)
            with progress("unpacking", len(kept)) as advance:
                for name, member in kept.items():
                    (target / name).parent.mkdir(parents=True, exist_ok=True)
                    with member.open() as source, (target / name).open("wb") as copy:
                        shutil.copyfileobj(source, copy)
                    advance(1)
    except _DAMAGE as error:
        raise UserError(
            f"The archive is cut off, damaged or no archive at all ({str(error).splitlines()[0]}). "
            "Check the address, or replace the copy in DSML_MIRROR."
        ) from error


@contextmanager
def _members(archive: Path) -> Iterator[Iterator[_Member]]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            yield (
                _Member(
                    _zip_name(m),
                    m.file_size,
                    not stat.S_ISLNK(m.external_attr >> 16),
                    partial(zipped.open, m),
                )
                for m in zipped.infolist()
                if not m.is_dir()
            )
    else:
        with tarfile.open(archive) as tar:
            yield (
                _Member(m.name, m.size, m.isfile(), partial(tar.extractfile, m))
                for m in tar
                if not m.isdir()
            )


def _zip_name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 names without saying so, and zipfile reads those as CP437."""
    if member.flag_bits & _UTF8_FLAG:
        return member.filename
    try:
        return member.filename.encode("cp437").decode()
    except UnicodeEncodeError:  # zipfile found the name in a Unicode field
        return member.filename
    except UnicodeDecodeError:
        warnings.warn(
            "The zip does not say how its file names are encoded. If labels look garbled, unpack "
            "it yourself and set `path` to the folder.",
            stacklevel=1,
        )
        return member.filename


def _checked(members: Iterator[_Member], max_bytes: float) -> dict[str, _Member]:
    """Refuse from the headers alone, before anything is written."""
    by_name, total = {}, 0
    for count, member in enumerate(members, 1):
        path = PureWindowsPath(member.name)
        if path.anchor or ".." in path.parts:
            raise UserError(
                f"The archive's member {member.name!r} lies outside its folder. Refused."
            )
        total += member.size
        if total > max_bytes:
            raise UserError(
                f"The archive holds more than {max_bytes / 1e9:g} GB. Raise max_gb if that is "
                "right."
            )
        if count > MAX_MEMBERS:
            raise UserError(f"The archive has over {MAX_MEMBERS:,} members. Unpack it yourself.")
        if not any(map(is_clutter, path.parts)):
            by_name[normal_path(member.name)] = member
    return by_name


def _choose(members: dict[str, _Member], include: list[str]) -> dict[str, _Member]:
    if len({name.partition("/")[:2] for name in members}) == 1 and "/" in next(iter(members)):
        members = {name.partition("/")[2]: member for name, member in members.items()}
    wanted: set[str] = set()
    for pattern in map(PathPattern, include or ["**"]):
        matches = [name for name in members if pattern.match(name) is not None]
        if not matches:
            raise UserError(
                f"include: {pattern.text!r} matches nothing. The archive has {examples(members)}."
            )
        wanted.update(matches)
    kept = {name: member for name, member in members.items() if name in wanted}
    if links := [name for name, member in kept.items() if not member.is_plain_file]:
        raise UserError(
            f"The archive's {examples(links)} is a link or device. Leave it out with include."
        )
    return kept
