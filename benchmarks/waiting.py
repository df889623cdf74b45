"""How long users wait for small jobs: a first run, a prediction, and a fit of the joint model.

BENCH_CHECKOUT names a checkout of another release, to time its first run too.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import inputs
from benchmarks.measure import DSML, Measured, call, command, print_table

# Rows, features, and the classes of the two sets.
JOINT_SHAPES = ((2000, 128, 14, 5), (8000, 256, 200, 50))


def _clusters(n_rows: int, n_features: int, size_a: int, size_b: int) -> inputs.Split:
    """Generated rows around a centre per label, with many rare pairs, and a fifth more to test."""
    rng, n_test = np.random.default_rng(0), n_rows // 5
    shares = rng.dirichlet(np.full(size_a * size_b, 0.5))
    y = np.column_stack(divmod(rng.choice(len(shares), n_rows + n_test, p=shares), size_b))
    centres_a, centres_b = (rng.normal(0, 0.25, (n, n_features)) for n in (size_a, size_b))
    X = centres_a[y[:, 0]] + centres_b[y[:, 1]] + rng.normal(size=(len(y), n_features))
    X = X.astype(np.float32)
    return X[n_test:], y[n_test:], X[:n_test], y[:n_test]


def _fit_joint(shape: tuple[int, ...]) -> tuple[float, float]:
    from dsml import JointClassifier

    return inputs.fit_and_score(JointClassifier(random_state=0), _clusters, *shape)


def _write_params(folder: Path, block: dict[str, object], methods: list[str]) -> None:
    params = {"datasets": {"items": block}, "methods": {m: {} for m in methods}, "evaluation": {}}
    (folder / "params.yaml").write_text(json.dumps(params))


def _small_table(
    folder: Path, name: str = "", **environment: str
) -> Iterator[tuple[str, Measured]]:
    command(*DSML, "init", folder / "work", "--empty", cwd=folder, **environment)
    X, y, _, _ = _clusters(120, 8, 3, 2)
    table = pd.DataFrame(X).add_prefix("f").assign(kind=y[:, 0], side=y[:, 1])
    table.to_csv(folder / "work/rows.csv", index=False)
    run = partial(command, cwd=folder / "work", **environment)
    add = run(*DSML, "add", "items", "rows.csv", "--a", "kind", "--b", "side")
    repro = run(sys.executable, "-m", "dvc", "repro")
    # No memory is given: most stages are not DVC's children, so `command` cannot measure them.
    both = Measured(add.seconds + repro.seconds, gigabytes=0)
    yield f"`dsml add` and the first `dvc repro` on 120 rows{name}", both
    runs = [run(*DSML, "predict", "items", "rows.csv") for _ in range(3)]
    yield f"`dsml predict` on those rows{name}", sorted(runs, key=lambda run: run.seconds)[1]


def _predict_singly(model_file: Path, photos: list[Path]) -> tuple[float, None]:
    from pipeline import load_model

    os.environ["DSML_CACHE_DIR"] = str(model_file.parent / "empty cache")
    model, seconds = load_model(model_file), []
    for photo in photos:
        started = time.perf_counter()
        model.predict(photo)
        seconds.append(time.perf_counter() - started)
    return median(seconds), None


def _one_photo(folder: Path) -> Measured:
    """The labels are arbitrary: they do not affect the time."""
    photos = sorted(inputs.distinct_copies(220, folder / "photos").iterdir())
    for number, photo in enumerate(photos[20:]):
        place = folder / "labelled" / f"{number % 7}" / f"{number % 3}"
        place.mkdir(parents=True, exist_ok=True)
        photo.rename(place / photo.name)
    labels = {"pattern": "{a}/{b}/*", "a": "a", "b": "b"}
    block = {"path": "labelled", "features": {"extractor": "resnet18"}, "labels": labels}
    _write_params(folder, block, ["joint"])
    for stage in ("extract", "table", "audit", "train"):
        command(*DSML, "stage", stage, "items", cwd=folder)
    return call(_predict_singly, folder / "data/models/items.dsml", photos[:20])


def _results() -> Iterator[tuple[str, Measured]]:
    with TemporaryDirectory() as tables, TemporaryDirectory() as photos:
        yield from _small_table(Path(tables))
        if other := os.environ.get("BENCH_CHECKOUT"):
            with TemporaryDirectory() as again:
                yield from _small_table(Path(again), f", in {Path(other).name}", PYTHONPATH=other)
        yield "One new photo through a loaded `resnet18` model", _one_photo(Path(photos))
    for shape in JOINT_SHAPES:
        name = "Joint on {:,} × {} generated rows, {} × {} labels".format(*shape)
        yield name, call(_fit_joint, shape)


def run() -> None:
    rows = (
        [name, f"{r.seconds:.3g}", *(f"{v:.3f}" if v else "–" for v in (r.gigabytes, r.value))]
        for name, r in _results()
    )
    print_table("Small jobs", ["", "Seconds", "Peak GB", "Accuracy"], rows)
