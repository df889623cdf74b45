"""The picture sets of paper/ under other encoders, through the feature cache."""

from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.inputs import PAPER, SIGLIP
from benchmarks.paper_data import Data, load
from pipeline import Workspace
from pipeline.features.engine import features_of
from pipeline.features.extractors.base import Extractor
from pipeline.features.extractors.registry import make_extractor

PICTURE_SETS = ("brand_type_best", "grocery_best", "calligraphy_100_best")
SEEDS = range(5)


def all_layers(name: str, encoder: str) -> Extractor:
    block = Workspace(PAPER).params.dataset(name).feature_blocks[0]
    precision = "int8" if encoder == SIGLIP else "float32"  # as `dsml compare` runs them on a CPU
    changes = {"extractor": encoder, "embedding": False, "precision": precision}
    extractor = make_extractor(block | changes)
    return extractor.with_embedding() or extractor


@cache
def _extract(name: str, encoder: str) -> tuple[np.ndarray, list[str]]:
    paper, extractor = Workspace(PAPER), all_layers(name, encoder)
    folder = paper.params.dataset(name).location
    X = features_of(extractor, {id_: folder / id_ for id_ in paper.dataset(name).ids})[0]
    return X, extractor.columns(X.shape[1])


def with_encoder(name: str, encoder: str, layers: str) -> Data:
    """`layers: last` gives some of the columns of `layers: all`, so one pass serves both."""
    X, columns = _extract(name, encoder)
    layer, statistic, _ = np.array([column.split("_") for column in columns]).T
    is_last = (layer == "block12") & (statistic != "std")
    kept = np.flatnonzero((layers == "all") | is_last | (layer == "embedding"))
    widths = [int((layer[kept] == own).sum()) for own in dict.fromkeys(layer[kept])]
    return replace(load(name), X=X[:, kept], views=widths)


def random_labels(data: Data, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` training rows, and the test rows. Each seed tests on another fold."""
    train, test = data.folds.split(seed % data.folds.count)
    return np.random.default_rng(seed).permutation(train)[:count], test
