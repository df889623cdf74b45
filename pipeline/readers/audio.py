"""The one reader of audio files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from pipeline.errors import UnusableFileError

MIN_SAMPLE_RATE = 2000
# libsndfile's log line for a WAV or AIFF file that holds less than its header promises.
_SHORT_DATA = re.compile(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
# Recorders that stream write a placeholder of about this size or more.
_UNKNOWN_LENGTH = 0x7FFF0000


@dataclass
class Clip:
    samples: np.ndarray  # mono, float64, full scale at 1
    rate: int
    shortened: bool

    @property
    def facts(self) -> dict[str, int]:
        return {"rate": self.rate, "shortened": self.shortened}


def read_audio(path: Path, max_seconds: float, sample_rate: int | None = None) -> Clip:
    """Read the start of a recording, so that memory does not depend on its length."""
    try:
        with soundfile.SoundFile(os.fsencode(path) if os.name == "posix" else path) as file:
            rate, limit = file.samplerate, int(max_seconds * file.samplerate)
            _check_complete(file.extra_info)
            channels = file.read(min(limit, file.frames), always_2d=True)
            shortened = file.frames > limit
    except soundfile.LibsndfileError as error:
        raise UnusableFileError(f"not readable as audio: {error.error_string}") from None
    samples = channels[:, 0] if channels.shape[1] == 1 else channels.mean(axis=1)
    _check_signal(samples, rate)
    if sample_rate and sample_rate != rate:
        # The resampler returns nothing for a clip of a few samples.
        padded = np.pad(samples, (0, max(0, 64 - len(samples))))
        samples, rate = soxr.resample(padded, rate, sample_rate), sample_rate
    return Clip(samples, rate, shortened)


def _check_complete(log: str) -> None:
    if "should be" in log and (match := _SHORT_DATA.search(log)):
        promised, present = map(int, match.groups())
        if present + 8 < promised < _UNKNOWN_LENGTH:
            raise UnusableFileError(f"truncated: {present:,} of {promised:,} bytes of audio")


def _check_signal(samples: np.ndarray, rate: int) -> None:
    if len(samples) == 0:
        raise UnusableFileError("holds no samples")
    if rate < MIN_SAMPLE_RATE:
        raise UnusableFileError(f"the sample rate, {rate} Hz, is below {MIN_SAMPLE_RATE} Hz")
    low, high = samples.min(), samples.max()
    if not np.isfinite(high - low):
        raise UnusableFileError("holds samples that are not finite numbers")
    if low == high and (len(samples) > 1 or high == 0):
        raise UnusableFileError("silence")
