"""Which encoder `--best` should write for pictures. BENCH_ENCODERS=a,b names other candidates."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks import inputs
from benchmarks.encoder_features import PICTURE_SETS, SEEDS, all_layers, random_labels, with_encoder
from benchmarks.inputs import DINOV2_SMALL, SIGLIP
from benchmarks.measure import print_table
from benchmarks.paper_data import Data
from pipeline.features.extractors.best import seconds_per_file

# paper/ has the figures with all labels, where the encoders differ less.
FEW_LABELS = 50


def _score(data: Data) -> float:
    splits = (random_labels(data, FEW_LABELS, seed) for seed in SEEDS)
    scores = [
        data.fit_joint(rows, data.y).score(data.X[test], data.y[test]) for rows, test in splits
    ]
    return float(np.mean(scores))


def _row(title: str, datasets: list[Data], seconds: float) -> list[str]:
    scores = list(map(_score, datasets))
    return [title, *(f"{score:.3f}" for score in (*scores, np.mean(scores))), f"{seconds:.2f}"]


def _side_by_side(first: Data, second: Data) -> Data:
    return replace(first, X=np.hstack([first.X, second.X]), views=first.views + second.views)


def _rows() -> Iterator[list[str]]:
    photos, seconds = sorted(inputs.from_paper("data/raw/stanford_cars/cars_train").iterdir()), {}
    candidates = os.environ.get("BENCH_ENCODERS", f"{DINOV2_SMALL},{SIGLIP}")
    for encoder in candidates.split(","):
        seconds[encoder] = seconds_per_file(all_layers(PICTURE_SETS[0], encoder), photos)
        for layers in ("last", "all"):
            datasets = [with_encoder(name, encoder, layers) for name in PICTURE_SETS]
            yield _row(f"`{encoder}`, {layers}", datasets, seconds[encoder])
    pair = (SIGLIP, DINOV2_SMALL)
    if set(pair) <= seconds.keys():
        datasets = [
            _side_by_side(*(with_encoder(name, encoder, "all") for encoder in pair))
            for name in PICTURE_SETS
        ]
        yield _row("SigLIP beside DINOv2-small, all", datasets, sum(map(seconds.get, pair)))


def run() -> None:
    header = ["Encoder and layers", "Cars", "Grocery", "Calligraphy", "Mean", "Seconds per picture"]
    print_table(f"Both labels right, with {FEW_LABELS} labels", header, _rows())
