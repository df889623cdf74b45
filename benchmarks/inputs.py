"""What the benchmarks run on: the real data of paper/, and generated rows at larger sizes."""

import sys
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

PAPER = Path(__file__).resolve().parent.parent / "paper"
CALLIGRAPHER_ROWS = 23_195
SIGLIP, WHISPER = "google/siglip-base-patch16-224", "openai/whisper-base"
DINOV2_SMALL = "facebook/dinov2-small"
Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def from_paper(path: str) -> Path:
    if not (PAPER / path).exists():
        sys.exit(f"paper/{path} is missing. Run `make paper` first.")
    return PAPER / path


def generated(n_rows: int, n_test: int = 4639, width: int = 512) -> Split:
    """Generated rows in Calligrapher-Font's shape: 512 features and 14 × 5 dependent labels.

    Both labels and their pair shift a hidden vector, which passes through a random ReLU layer.
    """
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(5, 0.6), 14).ravel() / 14
    effect_a, effect_b, effect_pair = (rng.normal(0, 0.22, (n, 64)) for n in (14, 5, 70))
    layer = (rng.normal(0, 1, (64, width)) * np.geomspace(0.25, 0.06, 64)[:, None]).astype(
        np.float32
    )
    pairs = rng.choice(70, n_rows + n_test, p=shares)
    y = np.column_stack(divmod(pairs, 5))
    X = np.empty((len(y), width), np.float32)
    for rows in np.array_split(np.arange(len(y)), len(y) // 5000 + 1):
        hidden = effect_a[y[rows, 0]] + effect_b[y[rows, 1]] + effect_pair[pairs[rows]]
        hidden += rng.normal(0, 1, hidden.shape)
        X[rows] = (hidden @ layer + rng.normal(0, 0.3, (len(rows), width))).clip(0)
    return X[n_test:], y[n_test:], X[:n_test], y[:n_test]


def fit_and_score(
    estimator: Any, load: Callable[..., Split], *arguments: Any
) -> tuple[float, float]:
    """Return the seconds of the fit, and the share of test rows with both labels right."""
    X, y, X_test, y_test = load(*arguments)
    started = time.perf_counter()
    estimator.fit(X, y)
    seconds = time.perf_counter() - started
    return seconds, float((estimator.predict(X_test) == y_test).all(axis=1).mean())


def distinct_copies(count: int, folder: Path) -> Path:
    """Fill `folder` with the car photos; bytes after a JPEG's end give each its own hash."""
    folder.mkdir()
    photos = sorted(from_paper("data/raw/stanford_cars/cars_train").glob("*.jpg"))
    for number, photo in zip(range(count), cycle(photos)):
        (folder / f"{number:06}.jpg").write_bytes(photo.read_bytes() + str(number).encode())
    return folder
