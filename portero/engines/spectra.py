"""Short-time spectra, every 10 ms, and the mel filters that the models want over them."""

import functools
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from portero.codecs.audio import RATE, Audio

Floats: TypeAlias = NDArray[np.float32]

HOP = RATE // 100


def power_spectra(audio: Audio, window: Floats, size: int) -> Floats:
    """One row for each 10 ms, centred on its start."""
    padded = np.pad(audio, len(window) // 2)
    windows = sliding_window_view(padded, len(window))[: len(audio) // HOP * HOP : HOP]
    # With no `norm`, numpy goes through double precision, and takes eight times as long.
    spectra = np.fft.rfft(windows * (window * size), size, norm="forward")
    return np.asarray(spectra.real**2 + spectra.imag**2, np.float32)


def triangles(corners: NDArray[np.floating], bins: NDArray[np.floating]) -> Floats:
    """A column for each filter, which rises from one corner to the next and falls to a third."""
    filters = [np.interp(bins, corners[i : i + 3], [0, 1, 0]) for i in range(len(corners) - 2)]
    return np.array(filters, np.float32).T


def mel_filters(count: int, low: float, high: float, size: int) -> Floats:
    """Filters on the mel scale of HTK and Kaldi."""
    mels = np.log1p(np.array([low, high, *np.fft.rfftfreq(size, 1 / RATE)]) / 700)
    return triangles(np.linspace(mels[0], mels[1], count + 2), mels[2:])


def emphasised(audio: Audio) -> Audio:
    return np.append(audio[:1], audio[1:] - np.float32(0.97) * audio[:-1])


def moving_mean(values: Floats, size: int) -> Floats:
    """Along the last axis, with the ends mirrored. `size` is odd."""
    return np.asarray(functools.reduce(np.add, _shifted(values, size)) / size)


def moving_max(values: Floats, size: int) -> Floats:
    """As `moving_mean`."""
    return functools.reduce(np.maximum, _shifted(values, size))


def _shifted(values: Floats, size: int) -> list[Floats]:
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(size // 2,) * 2], "symmetric")
    return [padded[..., start : start + values.shape[-1]] for start in range(size)]


def unit(vectors: Floats) -> Floats:
    """Scaled to length one, along the last axis."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled
