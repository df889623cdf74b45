"""The encoders on a GPU: their speed beside a plain loop, and how near the CPU's features they are.

Decoding is timed, and loading a network is not.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import encoders, inputs
from benchmarks.inputs import DINOV2_SMALL, SIGLIP, WHISPER
from benchmarks.measure import call, print_table
from pipeline.features.extractors.networks.devices import choose_device

N_PHOTOS = 8192
N_COMPARED = 64


def _timm_loop(name: str) -> encoders.Encode:
    import torch
    from PIL import Image

    from benchmarks.images import weights_folder
    from benchmarks.plain_images import BATCH, timm_loop

    encode_batch = timm_loop(str(weights_folder() / "model.safetensors"), choose_device("auto"))

    @torch.inference_mode()
    def encode(files: list[Path]) -> None:
        for start in range(0, len(files), BATCH):
            encode_batch([Image.open(f).convert("RGB") for f in files[start : start + BATCH]])

    return encode


def _features(name: str, options: dict[str, Any], files: list[Path]) -> tuple[float, np.ndarray]:
    with TemporaryDirectory() as empty_cache:
        os.environ["DSML_CACHE_DIR"] = empty_cache
        return 0, encoders._ours(name, **options)(files)[0]


def _row(name: str, plain_loop: Any, files: list[Path]) -> list[str]:
    plain = call(encoders._time_batches, plain_loop, name, {}, files).seconds
    compared = files[:N_COMPARED]
    on_cpu = call(_features, name, encoders.ALL_LAYERS | {"device": "cpu"}, compared).value
    cells = [f"`{name}`", f"{plain:.2f}"]
    for precision in ("float32", "bf16"):
        options = encoders.ALL_LAYERS | {"precision": precision}
        ours = call(encoders._time_batches, encoders._ours, name, options, files).seconds
        on_gpu = call(_features, name, options, compared).value
        differences = np.linalg.norm(on_gpu - on_cpu, axis=1) / np.linalg.norm(on_cpu, axis=1)
        cells += [f"{ours:.2f} ({plain / ours:.1f}×)", f"{differences.max():.1e}"]
    return cells


def _rows(scratch: Path) -> Iterator[list[str]]:
    photos = sorted(inputs.distinct_copies(N_PHOTOS, scratch / "photos").iterdir())
    yield _row("resnet18", _timm_loop, photos)
    for name in (DINOV2_SMALL, SIGLIP):
        yield _row(name, encoders._plain_loop, photos[: N_PHOTOS // 2])
    yield _row(WHISPER, encoders._stock_whisper, encoders._sample("data/raw/emodb/wav", 256))


def run() -> None:
    if choose_device("auto").type == "cpu":
        print("\nThere is no GPU, so `gpu` is skipped.")
        return
    header = ["ms per file", "Plain loop", "float32", "Difference", "bf16", "Difference"]
    with TemporaryDirectory() as scratch:
        print_table("Encoders on a GPU, with all layers", header, _rows(Path(scratch)))
