"""A new take of a recorded word: the same voice, with another pitch contour and timing."""

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from portero.codecs.audio import RATE, Audio, Seconds

# How often the pace turns, and how far: a melody, and a slight jitter. Set on the shipped voices
# and two of FSDD's. With less, two takes now and then get much the same contour, and the freshness
# check rightly takes one for a copy. With more, CAM++ takes the voice for another.
_WANDERS: tuple[tuple[Seconds, float], ...] = ((0.06, 0.06), (0.012, 0.03))

_SIZE, _HOP = 256, 64  # samples
_WINDOW = np.hanning(_SIZE + 1)[:-1]
_SMOOTHING = 2.75  # bins: enough to blur the harmonics into an envelope
_FINER = 4

Numbers = NDArray[np.float64]


def varied(word: Audio, rng: Generator) -> Audio:
    """Read at a pace that wanders, which moves the pitch with it."""
    word = np.pad(word, (0, max(_SIZE - len(word), 0)))
    pace = np.exp(sum(_contour(2 * len(word), *each, rng) for each in _WANDERS))
    pace = pace[np.cumsum(pace) < len(word) - 1]
    fine = soxr.resample(word, RATE, _FINER * RATE)
    warped = np.interp(_FINER * np.cumsum(pace), np.arange(len(fine)), fine)
    return _with_formants_restored(warped, pace)


def _contour(samples: int, turn: Seconds, most: float, rng: Generator) -> Numbers:
    turns = np.arange(-rng.uniform(0, turn), samples / RATE + turn, turn) * RATE
    return np.asarray(np.interp(np.arange(samples), turns, rng.uniform(-most, most, len(turns))))


def _with_formants_restored(warped: Numbers, pace: Numbers) -> Audio:
    """The pace moved them too, and they are what makes the voice."""
    edge = _SIZE - _HOP
    windows = sliding_window_view(np.pad(warped, (edge, _SIZE - 2)), _SIZE)[::_HOP]
    spectra = np.fft.rfft(windows * _WINDOW).T
    power = ndimage.gaussian_filter1d(np.abs(spectra) ** 2, _SMOOTHING, axis=0, mode="mirror")
    envelope = np.log(power + 1e-10) / 2
    starts = _HOP * np.arange(len(windows))
    moved = np.interp(starts - edge + _SIZE // 2, np.arange(len(pace)), pace)
    bins, frames = np.indices(envelope.shape)
    wanted = ndimage.map_coordinates(envelope, [bins * moved, frames], order=1, mode="nearest")
    gain = np.exp(np.clip(wanted - envelope, -1.5, 1.5))
    pieces = np.fft.irfft((spectra * gain).T) * _WINDOW * _HOP / np.sum(_WINDOW**2)
    overlapped = np.bincount((starts[:, None] + np.arange(_SIZE)).ravel(), pieces.ravel())
    return overlapped[edge : edge + len(warped)].astype(np.float32)
