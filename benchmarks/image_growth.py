"""Extraction with `layers: all`, and `dsml compare`, on car photos and on ten times as many."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import growth, inputs
from benchmarks.measure import DSML, Measured, command

N_PHOTOS = 500
FEATURES = {"extractor": "resnet18", "layers": "all"}


def _workspace(count: int, scratch: Path) -> None:
    """The labels are arbitrary, and a photo that repeats counts as an item of its own."""
    photos = sorted(inputs.distinct_copies(count, scratch / "photos").iterdir())
    rows = (f"{photo.name},{number % 7},{number % 3}\n" for number, photo in enumerate(photos))
    (scratch / "photos/labels.csv").write_text("file_name,a,b\n" + "".join(rows))
    labels = {"table": "labels.csv", "a": "a", "b": "b"}
    params = {
        "datasets": {"cars": {"path": "photos", "features": FEATURES, "labels": labels}},
        "methods": {},
        "evaluation": {"keep_duplicates_together": False},
    }
    (scratch / "params.yaml").write_text(json.dumps(params))


def run() -> None:
    with TemporaryDirectory() as cache:

        def dsml(count: int, scratch: Path, *words: str) -> Measured:
            _workspace(count, scratch)
            # `compare` finds the rows that the extraction of the same photos has cached.
            return command(*DSML, *words, cwd=scratch, DSML_CACHE_DIR=f"{cache}/{count}")

        extract = ("stage", "extract", "cars")
        compare = ("compare", "cars", "--extractor", "resnet18,layers=all")
        growth.run(
            {
                "extraction, all layers, photos": (N_PHOTOS, lambda *at: dsml(*at, *extract)),
                "`compare`, cached features": (N_PHOTOS, lambda *at: dsml(*at, *compare)),
            }
        )
