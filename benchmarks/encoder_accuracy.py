"""What the faster ways of running DINOv2 cost in accuracy, on the cars."""

import os
from collections.abc import Callable
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import encoders, inputs, paper_data
from benchmarks.measure import call, print_table
from pipeline import load_dataset

NAME = "brand_type_best"


def _accuracy(make: Callable[..., encoders.Encode], options: dict[str, Any]) -> tuple[float, float]:
    folder = inputs.from_paper("data/raw/stanford_cars")
    files = [folder / name for name in load_dataset(NAME, inputs.PAPER).ids]
    with TemporaryDirectory() as empty_cache:
        os.environ["DSML_CACHE_DIR"] = empty_cache
        X = make(encoders.DINOV2, swap_red_blue=True, **options)(files)[0]
    return 0, replace(paper_data.load(NAME), X=X).joint_accuracy()


def run() -> None:
    rows = (
        [title, f"{call(_accuracy, *contender).value:.3f}"]
        for title, contender in encoders.SHORTCUTS.items()
    )
    print_table(f"Faster encoders on `{NAME}`", ["", "Both right"], rows)
