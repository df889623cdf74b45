"""Which files of a folder are items."""

from collections.abc import Iterable
from pathlib import Path

from pipeline.errors import UserError
from pipeline.utils.files import list_files

CAMERA_RAW = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2")
_OTHER_IMAGES = (".heic", ".heif", ".jxl", ".jp2", *CAMERA_RAW)
_OTHER_AUDIO = (".m4a", ".aac", ".wma", ".amr")
# These count as items, so that they are reported as skipped rather than passed over.
NEEDS_CONVERSION = {*_OTHER_IMAGES, *_OTHER_AUDIO}
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp"),
    *(".avif", ".ppm", ".pgm", ".pbm", ".pnm"),
    *_OTHER_IMAGES,
)
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf"),
    *_OTHER_AUDIO,
)


def with_suffix(names: Iterable[str], suffixes: tuple[str, ...]) -> list[str]:
    return [name for name in names if name.lower().endswith(suffixes)]


def find_items(path: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """Map each item's id to its file. `path` is a folder or one file."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    folder, names = (path, list_files(path)) if path.is_dir() else (path.parent, [path.name])
    # An id must be valid Unicode, which a file name need not be.
    items = {
        name.encode(errors="surrogateescape").decode(errors="backslashreplace"): folder / name
        for name in with_suffix(names, suffixes)
    }
    if not items and path.is_file():
        raise UserError(
            f"{path} is the wrong kind of file. Give one of {', '.join(suffixes[:5])}, …"
        )
    if not items:
        found = ", ".join(sorted({Path(name).suffix.lower() for name in names})[:8]) or "no files"
        raise UserError(
            f"{path} has nothing that this extractor reads ({', '.join(suffixes[:5])}, …); it has "
            f"{found}. Check the path and the extractor."
        )
    return items
