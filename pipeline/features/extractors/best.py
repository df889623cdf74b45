"""The extractors that did best on the project's data sets, and how long an extractor takes."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.errors import UnusableFileError
from pipeline.features.extractors.base import Extractor
from pipeline.features.extractors.networks.devices import choose_device
from pipeline.utils import environment

# `features` blocks by medium. docs/features.md has the measurements behind them.
BEST: dict[str, dict[str, Any]] = {
    "image": {"extractor": "google/siglip-base-patch16-224", "layers": "all", "embedding": True},
    "audio": {"extractor": "openai/whisper-base", "layers": "all"},
}
_DINOV2 = {"extractor": "facebook/dinov2-small", "layers": "all"}
# What `dsml compare` tries, from the cheapest to the most expensive. Each is a list of blocks.
CANDIDATES: dict[str, list[list[dict[str, Any]]]] = {
    "image": [
        [{"extractor": "resnet18"}],
        [{"extractor": "resnet18", "layers": "all"}],
        [_DINOV2],
        [BEST["image"]],
        [BEST["image"], _DINOV2],
    ],
    "audio": [
        [{"extractor": "acoustic19"}],
        [{"extractor": "logmel"}],
        [{"extractor": "openai/whisper-tiny", "layers": "all"}],
        [BEST["audio"]],
    ],
}
N_TIMED_FILES = 6


def best_features(medium: str, options: dict[str, Any]) -> dict[str, Any]:
    """The block that `--best` writes, with the user's options."""
    block = dict(BEST[medium])
    if "weights" in options:  # they may belong to an encoder that has no pooled embedding
        block.pop("embedding", None)
    return for_this_machine(block | options)


def for_this_machine(block: dict[str, Any]) -> dict[str, Any]:
    """Without a GPU, the best image encoder runs in 8 bits: twice as fast, and as accurate."""
    is_chosen = block.keys() & {"precision", "runtime", "weights"}
    if is_chosen or block["extractor"] != BEST["image"]["extractor"]:
        return block
    device = environment.device(block.get("device", "auto"))
    if device == "auto":
        device = choose_device(device).type
    return block | {"precision": "int8"} if device == "cpu" else block


def seconds_per_file(extractor: Extractor, files: Sequence[Path]) -> float:
    """Estimate the wall time that an extractor takes per file on this machine.

    A few evenly spaced files are timed, without the cache and after the network has loaded. The
    time is divided by the number of jobs, unless a GPU does the work. Return 0 if none of those
    files is usable.
    """
    sample = list(files)[:: max(1, len(files) // N_TIMED_FILES)][:N_TIMED_FILES]
    usable = []
    for file in sample:
        try:
            first_input = extractor.prepare(file).data
            usable.append(file)
        except (UnusableFileError, OSError):
            continue
    if not usable:
        return 0.0
    try:
        extractor.compute([first_input])  # loads the network
        # Fill a whole batch, since a partial one is padded and takes just as long.
        batch_size = extractor.batch_size()
        timed = usable if batch_size == 1 else (usable * batch_size)[:batch_size]
        started = time.perf_counter()
        extractor.compute([extractor.prepare(file).data for file in timed])
        seconds = (time.perf_counter() - started) / len(timed)
    finally:
        extractor.finish()
    on_gpu = hasattr(extractor, "device") and extractor.device.type != "cpu"
    return seconds if on_gpu or extractor.runs_in == "serial" else seconds / environment.jobs()
