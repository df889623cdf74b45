"""The measures of the voice-gender table, as R's seewave 2.0.2 computes them.

Clips with the same number of frames are measured together, as the rows of one array, because
for a short clip numpy's overhead per call exceeds the arithmetic. A value that cannot be measured
is 0.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from pipeline.features.extractors.audio.low_spectrum import low_spectrum

COLUMNS = (
    *("sd", "median", "Q25", "Q75", "IQR", "skew", "kurt", "sp.ent", "sfm", "mode", "centroid"),
    *("meanfun", "minfun", "maxfun", "meandom", "mindom", "maxdom", "dfrange", "modindx"),
)
FRAME = 2048
HOP = 1024
TOP_HZ = 280
# Samples below this fraction of a clip's peak are treated as silence.
GATE = 0.05
# Peaks this close are equal, and the first one wins.
TIE = 1e-12
FRAMES_IN_CACHE = 16
_WINDOW = np.hanning(FRAME)


def n_hops(samples: np.ndarray) -> int:
    """Return a clip's length in hops, rounded up.

    seewave uses a frame only if another sample follows it, so the minimum is FRAME + 1 samples.
    """
    return -(-max(len(samples), FRAME + 1) // HOP)


def measure(clips: Sequence[np.ndarray], rate: int) -> np.ndarray:
    """Return clips × COLUMNS, for mono clips with full scale 1 and the same `n_hops`."""
    x = np.zeros((len(clips), n_hops(clips[0]) * HOP))
    for row, samples in zip(x, clips, strict=True):
        np.multiply(samples, 32768.0, out=row[: len(samples)])
    spectrum = _spectrum(x, np.maximum([len(samples) for samples in clips], FRAME + 1), rate)
    level = np.abs(x)
    loud = level > GATE * level.max(axis=1, keepdims=True)
    x *= loud
    return np.column_stack([*spectrum, *_fundamental(x, loud, rate), *_dominant(x, rate)])


def _spectrum(x: np.ndarray, lengths: np.ndarray, rate: int) -> list[np.ndarray]:
    p = low_spectrum(x, lengths, TOP_HZ / rate)
    n_bins, k = 2 * TOP_HZ * (lengths // 2) // rate, np.arange(p.shape[1])
    used = k < n_bins[:, None]
    p *= used
    total = p.sum(axis=1)
    with np.errstate(all="ignore"):
        p /= total[:, None]
        spacing = TOP_HZ / 1000 / (n_bins - 1)
        mean_bin = (p * k).sum(axis=1)
        spread = np.sqrt((p * (k - mean_bin[:, None]) ** 2).sum(axis=1)) * spacing
        cumulative = p.cumsum(axis=1)
        q25, median, q75 = ((cumulative > q).argmax(axis=1) * spacing for q in (0.25, 0.5, 0.75))
        z = (p - 1 / n_bins[:, None]) * used
        squares = z * z
        variance = squares.sum(axis=1) / (n_bins - 1)
        skew = (squares * z).sum(axis=1) / variance**1.5 / (n_bins - 1)
        kurtosis = (squares * squares).sum(axis=1) / variance**2 / (n_bins - 1)
        shape = [skew, kurtosis, _entropy(p, used, n_bins), _flatness(p, used, n_bins)]
        columns = [
            spread,
            median,
            q25,
            q75,
            q75 - q25,
            *shape,
            p.argmax(axis=1) * spacing,
            mean_bin * spacing,
        ]
    return list(np.where(np.isfinite(columns) & (n_bins > 1) & (total > 0), columns, 0))


def _entropy(p: np.ndarray, used: np.ndarray, n_bins: np.ndarray) -> np.ndarray:
    filled = np.where(p == 0, 1e-7, p)
    filled /= (filled * used).sum(axis=1, keepdims=True)
    return -(filled * np.log(filled) * used).sum(axis=1) / np.log(n_bins)


def _flatness(p: np.ndarray, used: np.ndarray, n_bins: np.ndarray) -> np.ndarray:
    stride = np.where(n_bins > 4000, np.round(n_bins / 256).astype(int), 1)
    counted = used & (np.arange(p.shape[1]) % stride[:, None] == 0)
    filled, count = np.where(p == 0, 1e-5, p), counted.sum(axis=1)
    return (
        np.exp((np.log(filled) * counted).sum(axis=1) / count)
        * count
        / (filled * counted).sum(axis=1)
    )


def _frames(signals: np.ndarray, hop: int) -> np.ndarray:
    """Return clips × frames × samples, without the last hop, which is partly padding."""
    return sliding_window_view(signals[:, :-HOP], FRAME, axis=1)[:, ::hop]


def _fundamental(gated: np.ndarray, loud: np.ndarray, rate: int) -> list[np.ndarray]:
    shortest, frames = rate // TOP_HZ, _frames(gated + ~loud * 1e-6, HOP)
    periods = np.full(frames.shape[:2], shortest)
    audible = np.argwhere(_frames(loud, HOP).any(axis=2) & (shortest < HOP))
    for start in range(0, len(audible), FRAMES_IN_CACHE):
        some = tuple(audible[start : start + FRAMES_IN_CACHE].T)
        periods[some] = _periods(frames[some], shortest)
    return _mean_min_max(rate / 1000 / periods, periods != shortest)


def _periods(frames: np.ndarray, shortest: int) -> np.ndarray:
    """Return the lag of each frame's cepstral peak. The value `shortest` means no pitch."""
    magnitudes = np.abs(fft.rfft(frames))
    zero = magnitudes == 0
    magnitudes += zero
    cepstrum = fft.irfft(np.log(magnitudes))[:, shortest : FRAME // 2]
    periods = shortest + (cepstrum >= cepstrum.max(axis=1, keepdims=True) - TIE).argmax(axis=1)
    # In R, the logarithm of a zero bin is infinite. These are the peaks that R then reports.
    periods[zero[:, -1]] = shortest | 1
    periods[zero[:, :-1].any(axis=1)] = shortest
    return periods


def _dominant(gated: np.ndarray, rate: int) -> list[np.ndarray]:
    top_khz = min(22, -(-rate // 2000) - 1)
    n_bins = max(1, round(FRAME * 1000 * top_khz / rate))
    magnitudes = np.abs(fft.rfft(_frames(gated, FRAME) * _WINDOW)[:, :, :n_bins])
    peaks = magnitudes.max(axis=2)
    khz = ((magnitudes >= peaks[:, :, None] * (1 - TIE)).argmax(axis=2) + 1) * (rate / FRAME / 1000)
    present = peaks > 0
    # When every frame is silent, R reports the first bin past the band.
    past_band = (n_bins + 1) * (rate / FRAME / 1000)
    mean, low, high = np.where(present.any(axis=1), _mean_min_max(khz, present), past_band)
    mean_step = _mean_min_max(np.abs(np.diff(khz)), present[:, 1:] & present[:, :-1])[0]
    return [mean, low, high, high - low, mean_step / np.where(high > low, high - low, np.inf)]


def _mean_min_max(values: np.ndarray, present: np.ndarray) -> list[np.ndarray]:
    count, kept = present.sum(axis=1), values * present
    high = kept.max(axis=1, initial=0)
    low = np.minimum(values.min(axis=1, where=present, initial=np.inf), high)
    return [kept.sum(axis=1) / np.maximum(count, 1), low, high]
