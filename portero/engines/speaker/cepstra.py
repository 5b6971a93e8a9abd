"""The features that Gaussian mixtures are fitted to, one row every 10 ms."""

import numpy as np

from portero.codecs.audio import RATE, Audio
from portero.engines.spectra import Floats, emphasised, mel_filters, power_spectra, triangles

_MEL = mel_filters(26, 130, 3800, 256)  # from above the mains hum and its octave
_LINEAR = triangles(np.linspace(100, 3800, 46), np.fft.rfftfreq(256, 1 / RATE))
_PERIODS = range(20, 125)  # of a voice, in samples: 400 down to 64 Hz
_PERIOD_WAVES = np.cos(2 * np.pi * np.outer(np.arange(100), _PERIODS) / 512).astype(np.float32)


def mel_cepstra(speech: Audio) -> Floats:
    """The papers' 39 values: energy and 12 cepstra less their mean, with two derivatives."""
    lifter = 1 + 11 * np.sin(np.pi * np.arange(13, dtype=np.float32) / 22)
    static = _cepstra(speech, _MEL, 200, 13) * lifter
    static -= static.mean(axis=0)
    return np.hstack([static, _slopes(static), _slopes(_slopes(static))])


def voice_cepstra(speech: Audio) -> Floats:
    """What calls use: finer, on a linear scale, with the pitch, and half of the mean kept.

    The mean is both the line's colour and the voice's. Its level and tilt are mostly the line's.
    """
    static = _cepstra(speech, _LINEAR, 240, 30)
    mean = static.mean(axis=0)
    mean[2:] /= 2
    magnitudes = np.sqrt(power_spectra(speech, np.hanning(400).astype(np.float32), 512)[:, :100])
    period = (magnitudes @ _PERIOD_WAVES).argmax(axis=1, keepdims=True) + _PERIODS.start
    return np.hstack([static - mean, _slopes(static[:, :13]), np.log(period, dtype=np.float32)])


def _cepstra(speech: Audio, filters: Floats, window: int, count: int) -> Floats:
    power = power_spectra(emphasised(speech), np.hamming(window).astype(np.float32), 256)
    bands = filters.shape[1]
    cosines = np.cos(np.pi * np.outer(np.arange(bands) + 0.5, np.arange(count)) / bands) / bands
    cepstra: Floats = np.log(power @ filters + 1e-5) @ cosines.astype(np.float32)
    return cepstra


def _slopes(rows: Floats) -> Floats:
    x = np.pad(rows, ((2, 2), (0, 0)), "edge")
    return np.asarray((x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10)
