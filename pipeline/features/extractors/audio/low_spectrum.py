"""The lowest bins of long DFTs of any length, without computing the rest.

As in a non-uniform FFT, a signal is smoothed with a Gaussian and decimated. A chirp transform
of the short result gives the wanted bins, and dividing by the Gaussian's spectrum undoes the
smoothing to about 1e-13 of the signal's size.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

# The decimated signal has at least this many samples per period of the highest wanted bin.
OVERSAMPLING = 4
# The Gaussian's deviation and reach, in decimated samples. Aliases then fall by
# exp(-π² σ²) = 1e-14, and so does the tail that is cut off.
SIGMA = 1.8
REACH = 15


def low_spectrum(x: np.ndarray, lengths: np.ndarray, top: float) -> np.ndarray:
    """Return DFT magnitudes up to `top` cycles per sample, for Hann-windowed signals.

    Each row of `x` holds a signal of the given length, and then zeros.
    """
    step, n = int(1 / (OVERSAMPLING * top)), lengths[:, None]
    bins = np.arange(int(top * x.shape[1]) + 1)
    gain = np.exp(-2 * (np.pi * SIGMA * step / n * bins) ** 2) * (SIGMA * np.sqrt(2 * np.pi))
    return _chirp_magnitudes(_decimate(_windowed(x, n, step), step), len(bins), step, n) / gain


def _windowed(x: np.ndarray, n: np.ndarray, step: int) -> np.ndarray:
    """Apply a Hann window of length `n`, and pad with zeros to a multiple of `step`.

    The angle addition formula builds the window from about √n cosines instead of n.
    """
    width, angle = step * (int(x.shape[1] ** 0.5) // step + 1), 2 * np.pi / (n - 1)
    coarse, fine = np.arange(0, x.shape[1], width) * angle, np.arange(width) * angle
    rows = np.stack([np.cos(coarse), np.sin(coarse), np.ones_like(coarse)], axis=2)
    columns = np.stack([-np.cos(fine), np.sin(fine), np.ones_like(fine)], axis=1) / 2
    window = (rows @ columns).reshape(len(x), -1)
    window[:, : x.shape[1]] *= x
    window[:, x.shape[1] :] = 0
    return window


@lru_cache(maxsize=32)
def _taps(step: int) -> np.ndarray:
    offsets = np.arange(-REACH, REACH + 1)[:, None] - np.arange(step) / step
    return np.exp(-0.5 * (offsets / SIGMA) ** 2)


def _decimate(x: np.ndarray, step: int) -> np.ndarray:
    blocks = x.reshape(len(x), -1, step).transpose(0, 2, 1)
    n_taps, length = 2 * REACH + 1, blocks.shape[2] + 2 * REACH
    decimated = np.empty((len(x), length))
    # `shifted` views the same memory with rows that are one element shorter. That moves row i to
    # the right by i, so summing its columns overlaps and adds the taps.
    spread = np.zeros((n_taps, length + 1))
    shifted = spread.ravel()[: n_taps * length].reshape(n_taps, length)
    for clip_blocks, out in zip(blocks, decimated, strict=True):
        np.matmul(_taps(step), clip_blocks, out=spread[:, : blocks.shape[2]])
        shifted.sum(axis=0, out=out)
    return decimated


def _chirp_magnitudes(y: np.ndarray, n_bins: int, step: int, n: np.ndarray) -> np.ndarray:
    """|Σ y[j] exp(-2πi · step · j · k / n)| for k below `n_bins`, by Bluestein's convolution."""
    length = y.shape[1]
    chirp = np.exp(1j * np.pi / n * (step * np.arange(length) ** 2 % (2 * n)))
    both = np.zeros((2, len(y), fft.next_fast_len(length + n_bins)), complex)
    both[0, :, :length] = y * chirp.conj()
    both[1, :, :n_bins] = chirp[:, :n_bins]
    both[1, :, 1 - length :] = chirp[:, :0:-1]
    signal, kernel = fft.fft(both, overwrite_x=True)
    return np.abs(fft.ifft(signal * kernel, overwrite_x=True)[:, :n_bins])
