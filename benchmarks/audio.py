"""acoustic19 per second of audio, decoding included."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
import soxr
from threadpoolctl import threadpool_limits

from benchmarks import inputs
from benchmarks.measure import DSML, call, command, print_table
from pipeline.features.extractors.registry import make_extractor
from pipeline.utils import environment


def _on_one_core(files: list[Path]) -> tuple[float, None]:
    extractor = make_extractor({"extractor": "acoustic19"})
    with threadpool_limits(1):
        started = time.perf_counter()
        size = extractor.shard_size()
        for start in range(0, len(files), size):
            extractor.compute(
                [extractor.prepare(file).data for file in files[start : start + size]]
            )
    return time.perf_counter() - started, None


def _joined(clips: list[Path], rate: int, count: int, folder: Path) -> list[Path]:
    """Recordings of about ten seconds, of arbitrary length, each from 24 digits."""
    folder.mkdir()
    digits = [soxr.resample(soundfile.read(clip)[0], 8000, rate) for clip in clips[::10]]
    rng = np.random.default_rng(0)
    for number in range(count):
        chosen = rng.integers(len(digits), size=24)
        soundfile.write(folder / f"{number}.wav", np.concatenate([digits[i] for i in chosen]), rate)
    return sorted(folder.iterdir())


def _rows(sets: dict[str, list[Path]]) -> Iterator[list[str]]:
    for name, files in sets.items():
        result, audio = call(_on_one_core, files), sum(soundfile.info(f).duration for f in files)
        per_second = f"{1000 * result.seconds / audio:.2f}"
        yield [name, per_second, f"{audio / result.seconds:,.0f}×", f"{result.gigabytes:.2f}"]


def run() -> None:
    clips = sorted(inputs.from_paper("data/raw/fsdd/recordings").glob("*.wav"))
    with TemporaryDirectory() as name:
        scratch = Path(name)
        sets = {"FSDD: 0.4 s, 8 kHz": clips}
        for rate, count in ((8000, 100), (16_000, 3000), (44_100, 100)):
            sets[f"10 s, {rate / 1000:g} kHz"] = _joined(clips, rate, count, scratch / str(rate))[
                :100
            ]
        header = ["Clips", "ms per second of audio", "Real time", "Peak GB"]
        print_table("acoustic19 on one core", header, _rows(sets))
        extract = (
            *DSML,
            "extract",
            scratch / "16000",
            "--extractor",
            "acoustic19",
            "--out",
            scratch / "out",
        )
        runs = {jobs: command(*extract, DSML_JOBS=str(jobs)) for jobs in {1, environment.jobs()}}
        rows = ([str(jobs), *result.cells(runs[1])] for jobs, result in sorted(runs.items()))
        print_table(
            "dsml extract, 3,000 clips of 10 s at 16 kHz",
            ["Cores", "Seconds", "Speed", "Peak GB"],
            rows,
        )
