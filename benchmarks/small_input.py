"""What DINOv2 loses in accuracy on the cars when its input is small enough to halve its time."""

import os
from dataclasses import replace
from tempfile import TemporaryDirectory

from benchmarks import encoders, inputs, paper_data
from benchmarks.measure import call, print_table
from pipeline import load_dataset

NAME = "brand_type_best"


def _accuracy() -> tuple[float, float]:
    folder = inputs.from_paper("data/raw/stanford_cars")
    files = [folder / name for name in load_dataset(NAME, inputs.PAPER).ids]
    with TemporaryDirectory() as empty_cache:
        os.environ["DSML_CACHE_DIR"] = empty_cache
        X = encoders.with_small_input(encoders.DINOV2, swap_red_blue=True)(files)[0]
    return 0, replace(paper_data.load(NAME), X=X).joint_accuracy()


def run() -> None:
    rows = [[f"`{NAME}`", f"{call(_accuracy).value:.3f}"]]
    print_table(f"At {encoders.SMALL_SIDE} pixels", ["", "Both right"], rows)
