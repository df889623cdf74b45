"""Exported models against the .dsml file: agreement, size, the first answer, and a warm one."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import requests

from benchmarks import measure
from benchmarks.inputs import PAPER, from_paper
from pipeline import Workspace, load_model
from pipeline.utils.environment import cache_folder

N_FILES, N_STARTS, N_WARM, N_REQUESTS = 400, 5, 20, 5000


def warm_seconds(model: Path, files: list[Path]) -> tuple[float, None]:
    loaded, times = load_model(model, cache=False), []
    for file in files:
        started = time.perf_counter()
        loaded.predict(file)
        times.append(time.perf_counter() - started)
    return float(np.median(times)), None


def predicted(model: Path, files: list[Path]) -> tuple[float, np.ndarray]:
    """This needs its own process, since a child's peak memory starts at its parent's size."""
    return 0, load_model(model).predict(files)[["a", "b"]].to_numpy()


def rows(name: str, folder: Path) -> Iterator[list[str]]:
    """The model was trained on these files, so the share that is right is no test accuracy."""
    paper, source = Workspace(PAPER), from_paper(f"data/models/{name}.dsml")
    data, location = paper.dataset(name), paper.params.dataset(name).location
    chosen = np.random.default_rng(0).permutation(len(data.ids))[:N_FILES]
    files, models = [location / id_ for id_ in data.ids[chosen]], {".dsml": source}
    for title, flags in ((".onnx", []), ("`--int8`", ["--int8"])):
        models[title] = folder / f"{name}{len(flags)}.onnx"
        measure.command(
            *measure.DSML,
            "export-model",
            name,
            "--out",
            models[title],
            *flags,
            cwd=PAPER,
            DSML_CACHE_DIR=str(cache_folder()),
        )
    labels = {title: measure.call(predicted, file, files).value for title, file in models.items()}
    for title, file in models.items():
        starts = [measure.command(*measure.DSML, "predict", file, own) for own in files[:N_STARTS]]
        warm = measure.call(warm_seconds, file, files[:N_WARM])
        same, right = (
            (labels[title] == other).all(axis=1).mean()
            for other in (labels[".dsml"], data.y[chosen])
        )
        yield [
            f"`{name}` {title}",
            f"{file.stat().st_size / 1e6:.0f}",
            f"{same:.1%}",
            f"{right:.1%}",
            f"{np.median([start.seconds for start in starts]):.2f}",
            f"{max(start.gigabytes for start in starts):.2f}",
            f"{1000 * warm.seconds:.0f}",
        ]


def memory_rows(folder: Path) -> Iterator[list[str]]:
    """A small model, so that the service's own share of the memory shows."""
    released = Path(__file__).parent.parent / "tests/compatibility/012dd74"
    load_model(released / "models/joint.dsml").export(folder / "rows.onnx")
    table = pd.read_csv(released / "inputs/rows.csv")[:1]
    words = [*measure.DSML, "serve", folder / "rows.onnx", "--port", "0"]
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server,
        requests.Session() as client,
    ):
        try:
            address = server.stdout.readline().strip()
            for number in range(1, N_REQUESTS + 1):
                client.post(
                    f"{address}predict", files={"files": (f"{number}.csv", table.to_csv())}
                ).raise_for_status()
                if number in (100, 1000, N_REQUESTS):
                    yield [
                        f"{number:,}",
                        f"{psutil.Process(server.pid).memory_info().rss / 1e6:.0f}",
                    ]
        finally:
            server.terminate()


def run() -> None:
    header = ["", "MB", "Same pair", "Right", "First answer, s", "Peak GB", "Warm, ms"]
    with TemporaryDirectory() as scratch:
        for name in ("brand_type_best", "emodb_best"):
            measure.print_table(f"On {N_FILES} training files", header, rows(name, Path(scratch)))
        measure.print_table("`dsml serve`", ["Requests", "MB"], memory_rows(Path(scratch)))
