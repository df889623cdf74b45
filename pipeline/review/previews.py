"""What the review page shows of an item: a thumbnail, an audio player or its feature values."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np
import soundfile

from pipeline.errors import UnusableFileError
from pipeline.readers.audio import read_audio
from pipeline.readers.images import read_image
from pipeline.readers.media import AUDIO_SUFFIXES, IMAGE_SUFFIXES
from pipeline.utils.files import atomic_folder
from pipeline.utils.messages import progress

# Only the first items get files of their own, so that a large data set is not decoded again.
MAX_PREVIEW_FILES = 2000
THUMBNAIL_SIDE = 320
AUDIO_SECONDS = 30
SHOWN_COLUMNS = 6

_BROWSER_IMAGES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp", ".avif")
_BROWSER_AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac")

# The keys are "file" (the original), "image" and "audio", all URLs, or "text".
Preview = dict[str, str]


def file_previews(files: Sequence[Path], folder: Path, swap_red_blue: bool) -> list[Preview]:
    """Fill `folder`, which must lie beside the page, and return a preview for each file."""
    previews = [_of_original(file) for file in files]
    first = files[:MAX_PREVIEW_FILES]
    with atomic_folder(folder) as partial, progress("previews", len(first)) as advance:
        for number, (file, preview) in enumerate(zip(first, previews, strict=False)):
            stem, url = partial / str(number), f"{quote(folder.name)}/{number}"
            try:
                if file.name.lower().endswith(IMAGE_SUFFIXES):
                    _write_thumbnail(file, stem.with_suffix(".jpg"), swap_red_blue)
                    preview["image"] = f"{url}.jpg"
                elif file.name.lower().endswith(AUDIO_SUFFIXES) and "audio" not in preview:
                    clip = read_audio(file, AUDIO_SECONDS)
                    soundfile.write(stem.with_suffix(".wav"), clip.samples.clip(-1, 1), clip.rate)
                    preview["audio"] = f"{url}.wav"
            except UnusableFileError as error:
                previews[number] = {"file": preview["file"], "text": f"No preview: {error}"}
            advance(1)
    return previews


def row_previews(first_columns: np.ndarray, names: Sequence[str]) -> list[Preview]:
    """Show the leading values of each row of a feature table."""
    return [
        {"text": "\n".join(f"{name}: {value:g}" for name, value in zip(names, row, strict=False))}
        for row in first_columns[:, :SHOWN_COLUMNS]
    ]


def _of_original(file: Path) -> Preview:
    url, suffix = file.absolute().as_uri(), file.suffix.lower()
    if suffix in _BROWSER_IMAGES:
        return {"file": url, "image": url}
    return {"file": url, "audio": url} if suffix in _BROWSER_AUDIO else {"file": url}


def _write_thumbnail(file: Path, target: Path, swap_red_blue: bool) -> None:
    image = read_image(file, THUMBNAIL_SIDE // 2, swap_red_blue)
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.save(target, quality=85)
