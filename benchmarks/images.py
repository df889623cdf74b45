"""ResNet-18 extraction against a plain timm loop, as whole processes with a cold cache.

BENCH_IMAGES sets the number of photos, BENCH_WEIGHTS a folder of weights, and DSML_DEVICE the
device.
"""

import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import inputs
from benchmarks.measure import DSML, call, command, print_table
from pipeline.features.extractors.networks.devices import choose_device, cpu_has_bf16
from pipeline.features.extractors.networks.weights import locate_weights
from pipeline.features.extractors.registry import make_extractor
from pipeline.utils import environment


def weights_folder() -> Path:
    return locate_weights(os.environ.get("BENCH_WEIGHTS", "timm/resnet18.a1_in1k"), None).folder


def extract_command(photos: Path, out: Path, precision: str = "float32") -> list[object]:
    options = ["--option", f"weights={weights_folder()}", "--option", f"precision={precision}"]
    return [*DSML, "extract", photos, "--extractor", "resnet18", "--out", out, *options]


def _hardware() -> tuple[float, tuple[str, bool]]:
    device = choose_device("auto").type
    return 0, (device, device != "cpu" or cpu_has_bf16())


def _network_alone(count: int) -> tuple[float, None]:
    """Our folded network, in our threads and batches, on an input that is ready."""
    extractor: Any = make_extractor({"extractor": "resnet18", "weights": str(weights_folder())})
    batch = [np.zeros((224, 224, 3), np.uint8)] * extractor.batch_size()
    with ThreadPoolExecutor(environment.jobs()) as pool:
        list(pool.map(extractor.compute, [batch] * 2 * environment.jobs()))
        started = time.perf_counter()
        list(pool.map(extractor.compute, [batch] * (count // len(batch))))
    return time.perf_counter() - started, None


def _lowest_cosine(file: Path, reference: Path) -> str:
    a, b = np.load(file).astype(float), np.load(reference).astype(float)
    return (
        f"{((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min():.5f}"
    )


def _rows(count: int, device: str, has_bf16: bool, scratch: Path) -> Iterator[list[str]]:
    photos, baseline = inputs.distinct_copies(count, scratch / "photos"), None
    weights = weights_folder() / "model.safetensors"
    for name, peer in (("plain timm loop", "timm"), ("img2vec-pytorch", "img2vec")):
        out = scratch / f"{peer}.npy"
        result = command(
            sys.executable, "-m", "benchmarks.plain_images", peer, photos, weights, device, out
        )
        baseline = baseline or result
        yield [name, *result.cells(baseline), _lowest_cosine(out, scratch / "timm.npy")]
    assert baseline
    for precision in ("float32", "bf16") if has_bf16 else ("float32",):
        result = command(*extract_command(photos, scratch / precision, precision))
        cosine = _lowest_cosine(scratch / precision / "features.npy", scratch / "timm.npy")
        yield [f"dsml, {precision}", *result.cells(baseline), cosine]
    yield ["the float32 network alone", *call(_network_alone, count).cells(baseline), "–"]


def run() -> None:
    count = int(os.environ.get("BENCH_IMAGES", 2000))
    device, has_bf16 = call(_hardware).value
    header = ["", "Seconds", "Speed", "Peak GB", "Lowest cosine with the loop"]
    with TemporaryDirectory() as scratch:
        print_table(
            f"ResNet-18 on {count:,} car photos, {device}",
            header,
            _rows(count, device, has_bf16, Path(scratch)),
        )
