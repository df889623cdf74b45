"""The generated audio sample: sung vowels in three pitch bands and three voice types."""

from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
# The bands touch and the pitch glides, so neighbouring bands are sometimes confused.
PITCH_BANDS_HZ = {"low": (90, 135), "middle": (135, 190), "high": (190, 260)}
# For each type, the ranges of spectral tilt, breath noise and pitch jitter.
VOICE_TYPES = {
    "clear": ((0.7, 1.3), (0.0, 0.05), (0.0, 0.015)),
    "breathy": ((1.3, 2.0), (0.1, 0.5), (0.0, 0.02)),
    "rough": ((0.5, 1.2), (0.02, 0.15), (0.03, 0.1)),
}
VOWEL_FORMANTS_HZ = np.array([(730, 1090), (530, 1840), (300, 2250), (570, 840), (320, 870)])


def generate_voices(folder: Path, per_pair: int) -> None:
    rng = np.random.default_rng(0)
    for band, pitches in PITCH_BANDS_HZ.items():
        for voice, ranges in VOICE_TYPES.items():
            for number in range(per_pair):
                pitch, tilt, breath, jitter = (rng.uniform(*r) for r in (pitches, *ranges))
                clip = np.concatenate(
                    [_syllable(pitch, tilt, breath, jitter, rng) for _ in range(3)]
                )
                clip *= rng.uniform(0.3, 0.9) / np.abs(clip).max()
                soundfile.write(folder / f"{band}_{voice}_{number:03}.wav", clip, RATE, "PCM_16")


def _syllable(
    pitch: float, tilt: float, breath: float, jitter: float, rng: np.random.Generator
) -> np.ndarray:
    n = int(RATE * rng.uniform(0.25, 0.45))
    position = np.linspace(0, 1, n)
    wobble = np.interp(position, np.linspace(0, 1, n // 100), rng.normal(0, jitter, n // 100))
    glide = rng.uniform(-0.1, 0.1) * (position - 0.5)
    phase = 2 * np.pi * np.cumsum(pitch * (1 + glide + wobble)) / RATE
    harmonics = np.arange(1, int(3500 / pitch))
    formants = rng.choice(VOWEL_FORMANTS_HZ)
    resonance = 1 + 3 * np.exp(-(((harmonics[:, None] * pitch - formants) / 120) ** 2)).sum(axis=1)
    voiced = (resonance / harmonics**tilt) @ np.sin(np.outer(harmonics, phase))
    envelope = np.sin(np.pi * position).clip(0) ** 0.5
    return (voiced / voiced.std() + rng.normal(0, breath, n)) * envelope
