"""What the faster ways of running an encoder cost in accuracy."""

from dataclasses import replace

from benchmarks import paper_data
from benchmarks.encoders import SHORTCUTS
from benchmarks.inputs import PAPER
from benchmarks.measure import print_table
from pipeline import Workspace
from pipeline.features.engine import features_of
from pipeline.features.extractors.registry import make_extractor

DATASETS = ("brand_type_best", "grocery_best", "brand_type_dinov2")


def _row(name: str) -> list[str]:
    paper, data = Workspace(PAPER), paper_data.load(name)
    dataset = paper.params.dataset(name)
    title, options = SHORTCUTS[dataset.features.extractor]
    files = {id_: dataset.location / id_ for id_ in paper.dataset(name).ids}
    X = features_of(make_extractor(dataset.feature_blocks[0] | options), files)[0]
    return [data.name, title, *(f"{d.joint_accuracy():.4f}" for d in (data, replace(data, X=X)))]


def run() -> None:
    header = ["", "The faster way", "In float32", "With it"]
    print_table("Both labels right", header, map(_row, DATASETS))
