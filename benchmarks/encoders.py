"""The encoders of `--best`, and what their options cost. Loading a network is not timed."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import inputs
from benchmarks.inputs import DINOV2_SMALL, SIGLIP, WHISPER
from benchmarks.measure import call, print_table
from pipeline.features.extractors.networks.devices import choose_device

N_WARM_UP = 4
PLAIN_BATCH = 16
N_BATCHES = 4
Encode = Callable[[list[Path]], Any]


def _ours(name: str, **options: Any) -> Encode:
    from pipeline.features.engine import features_of
    from pipeline.features.extractors.registry import make_extractor

    extractor = make_extractor({"extractor": name, **options})
    return lambda files: features_of(extractor, {str(file): file for file in files})


ALL_LAYERS = {"layers": "all"}
SHORTCUTS = {
    SIGLIP: ("`precision: int8`", {"precision": "int8"}),
    DINOV2_SMALL: ("OpenVINO in bf16", {"runtime": "openvino", "precision": "bf16"}),
}


def _plain_loop(name: str) -> Encode:
    import torch
    from PIL import Image
    from transformers import AutoImageProcessor, AutoModel

    processor, model = AutoImageProcessor.from_pretrained(name), AutoModel.from_pretrained(name)
    model = getattr(model, "vision_model", model).to(choose_device("auto"))

    @torch.inference_mode()
    def encode(files: list[Path]) -> None:
        for start in range(0, len(files), PLAIN_BATCH):
            images = [Image.open(f).convert("RGB") for f in files[start : start + PLAIN_BATCH]]
            batch = processor(images=images, return_tensors="pt").to(model.device)
            model(**batch).last_hidden_state.mean(dim=1).cpu()

    return encode


def _stock_whisper(name: str) -> Encode:
    import soundfile
    import soxr
    import torch
    from transformers import AutoFeatureExtractor, WhisperModel

    processor = AutoFeatureExtractor.from_pretrained(name)
    encoder = WhisperModel.from_pretrained(name).encoder.to(choose_device("auto"))

    @torch.inference_mode()
    def encode(files: list[Path]) -> None:
        for samples, rate in map(soundfile.read, files):
            mono = samples.reshape(len(samples), -1).mean(axis=1)
            resampled = soxr.resample(mono, rate, processor.sampling_rate)
            batch = processor(resampled, sampling_rate=processor.sampling_rate, return_tensors="pt")
            encoder(**batch.to(encoder.device), output_hidden_states=True).last_hidden_state.cpu()

    return encode


def _time_batches(
    make: Callable[..., Encode], name: str, options: dict[str, Any], files: list[Path]
) -> tuple[float, None]:
    """Return the milliseconds per file, as the median of a few batches."""
    with TemporaryDirectory() as empty_cache:
        os.environ["DSML_CACHE_DIR"] = empty_cache
        encode, rates = make(name, **options), []
        encode(files[:N_WARM_UP])
        for batch in np.array_split(np.array(files[N_WARM_UP:]), N_BATCHES):
            started = time.perf_counter()
            encode(list(batch))
            rates.append(1000 * (time.perf_counter() - started) / len(batch))
        return float(np.median(rates)), None


def _rows(name: str, files: list[Path], contenders: dict[str, Any]) -> Iterator[list[str]]:
    baseline = None
    for title, (make, options) in contenders.items():
        result = call(_time_batches, make, name, options, files)
        baseline = baseline or result
        yield [f"`{name}`, {title}", *result.cells(baseline)]


def _sample(folder: str, count: int) -> list[Path]:
    files = sorted(inputs.from_paper(folder).iterdir())
    return list(np.random.default_rng(0).choice(np.array(files), count + N_WARM_UP, replace=False))


def _all_rows() -> Iterator[list[str]]:
    photos, clips = "data/raw/stanford_cars/cars_train", "data/raw/emodb/wav"
    ours = {"last layer": (_ours, {}), "all layers": (_ours, ALL_LAYERS)}
    yield from _rows("resnet18", _sample(photos, 480), ours)
    for name, (title, options) in SHORTCUTS.items():
        contenders = {
            "plain transformers loop": (_plain_loop, {}),
            "all layers": ours["all layers"],
            title: (_ours, ALL_LAYERS | options),
        }
        yield from _rows(name, _sample(photos, 128), contenders)
    stock = {"stock call, padded to 30 s": (_stock_whisper, {}), "all layers": ours["all layers"]}
    yield from _rows(WHISPER, _sample(clips, 32), stock)


def run() -> None:
    print_table("Encoders", ["", "ms per file", "Speed", "Peak GB"], _all_rows())
