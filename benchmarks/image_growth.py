"""Extraction of 2,000 images and of 20,000."""

from pathlib import Path

from benchmarks import growth, inputs
from benchmarks.images import extract_command
from benchmarks.measure import Measured, command


def _extraction(count: int, scratch: Path) -> Measured:
    photos = inputs.distinct_copies(count, scratch / "photos")
    return command(*extract_command(photos, scratch / "out"))


def run() -> None:
    growth.run({"extraction, images": (2_000, _extraction)})
