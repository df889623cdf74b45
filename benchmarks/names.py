"""Class names as a scorer: with few labels, with poor or wrong names, and on new pairs."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from benchmarks.encoder_features import SEEDS, all_layers, random_labels
from benchmarks.inputs import PAPER, SIGLIP
from benchmarks.measure import print_table
from benchmarks.paper_data import Data, load
from dsml import JointClassifier
from pipeline import load_dataset
from pipeline.evaluation.new_pairs import draw_splits, summarise
from pipeline.params.schema import NewPairsStudy

# Each was written once, before any score was seen.
PROMPTS = {
    "brand_type_best": "a photo of a {a} {b}",
    "grocery_best": "a photo of a package of {a} {b}",
    "calligraphy_100_best": "a Chinese character written by {a} in {b} script",
}
COUNTS = (0, 25, 100, 400)


def sentence_vectors(name: str) -> np.ndarray:
    """A × B × width."""
    classes = load_dataset(name, PAPER).class_names
    sentences = [PROMPTS[name].format(a=a, b=b) for a, b in product(*classes)]
    return all_layers(name, SIGLIP).embed_sentences(sentences).reshape(*map(len, classes), -1)


def with_names(data: Data, vectors: np.ndarray) -> dict[str, Any]:
    prototypes = {pair: vectors[pair] for pair in np.ndindex(vectors.shape[:2])}
    width = data.X.shape[1]
    return {"prototypes": prototypes, "prototype_columns": (width - vectors.shape[2], width)}


def shuffled(vectors: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return vectors[np.ix_(*map(rng.permutation, vectors.shape[:2]))]


def _curve(data: Data, vectors_by_seed: list[Any], counts: tuple[Any, ...]) -> list[str]:
    def score(count: int, seed: int) -> float:
        rows, test = random_labels(data, count, seed)
        names = {} if vectors_by_seed[seed] is None else with_names(data, vectors_by_seed[seed])
        model = JointClassifier(views=data.views, random_state=seed, **names)
        model.fit(data.X[rows], data.y[rows], data.folds.group[rows])
        return model.score(data.X[test], data.y[test])

    return [f"{np.mean([score(count, seed) for seed in SEEDS]):.3f}" for count in counts]


def _rows() -> Iterator[list[str]]:
    for name in PROMPTS:
        data, vectors = load(name), sentence_vectors(name)
        yield [data.name, "Labels alone", "–", *_curve(data, [None] * len(SEEDS), COUNTS[1:])]
        yield ["", "With the names", *_curve(data, [vectors] * len(SEEDS), COUNTS)]
        if name == "brand_type_best":
            wrong = [shuffled(vectors, seed) for seed in SEEDS]
            yield ["", "With shuffled names", *_curve(data, wrong, COUNTS)]


def _new_pairs_rows() -> Iterator[list[str]]:
    data = load(name := "brand_type_best")
    draws = draw_splits(data.y, data.folds.group, NewPairsStudy(draws=len(SEEDS)), 0)
    names = with_names(data, sentence_vectors(name))
    for share in (None, 0.1, 0.5):
        right = []
        for train, test, _ in draws:
            model = data.fit_joint(train, data.y, new_pairs=share, **names)
            right.append((model.predict(data.X[test]) == data.y[test]).all(axis=1))
        yield [str(share), *(f"{value:.3f}" for value in summarise(right, draws).values())]


def run() -> None:
    header = ["", "Labels:", *map(str, COUNTS)]
    print_table("Both labels right on a held-out fold, over five seeds", header, _rows())
    header = ["`new_pairs`", "Seen", "Hidden", "Harmonic mean"]
    print_table(
        "The cars with their names, and a fifth of the pairs hidden", header, _new_pairs_rows()
    )
