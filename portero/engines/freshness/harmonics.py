"""Where an utterance's harmonics lie, and how loud it is, every 10 ms."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from portero.codecs.audio import Audio
from portero.engines.spectra import Floats, moving_mean, power_spectra

BAND = np.arange(20, 148)
"""The FFT bins that are compared: 310 to 2,300 Hz."""

_WINDOW = np.hanning(512).astype(np.float32)
_BINS = 164  # the band, and room to stretch it
_ENVELOPE = 7  # bins
_ABOVE_NOISE, _RANGE = 1.5, 11  # nats


@dataclass(frozen=True)
class Harmonics:
    """A row for each frame. Levels are natural logarithms of power."""

    ripple: Floats
    """The spectrum less its envelope: positive on a harmonic, and negative between two."""
    envelope: Floats
    loudness: Floats

    @classmethod
    def of(cls, audio: Audio) -> Self:
        power = power_spectra(audio, _WINDOW, 512)[:, :_BINS] + np.float32(1e-12)
        loudness = 2 * np.log(np.sqrt(power[:, 8 : BAND[-1]]).sum(axis=1))
        logs = np.log(power)
        envelope = moving_mean(logs, _ENVELOPE)
        ripple = logs - envelope
        # What stays the same throughout is the line's, or a monotone's, and not this utterance's.
        loud = loudness >= np.percentile(loudness, 60)
        ripple = np.clip(ripple - ripple[loud].mean(axis=0), -2, 2)
        # Where the noise is as strong as the voice, the ripple is the noise's.
        noise = np.sort(envelope, axis=0)[round(0.4 * (len(envelope) - 1))] + _ABOVE_NOISE
        ripple /= 1 + np.exp(np.maximum(noise, envelope[:, BAND].max() - _RANGE) - envelope)
        return cls(ripple, envelope, loudness)


def sampled(ripple: Floats, bins: NDArray[np.number]) -> Floats:
    """At these bins, which may be fractional, and scaled so that a dot product with as many signs
    is a correlation."""
    below = bins.astype(int)
    share = (bins - below).astype(np.float32)
    rows: Floats = np.diff(ripple).take(below, axis=-1)
    rows *= share
    rows += ripple.take(below, axis=-1)
    rows /= np.sqrt(np.einsum("...i,...i", rows, rows) * bins.shape[-1] + 1e-6)[..., None]
    return rows
