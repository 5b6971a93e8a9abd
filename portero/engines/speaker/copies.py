"""Copies of an enrolment's take: through other lines, and in other voices."""

import functools
import zlib

import numpy as np
import soxr

from portero.codecs.audio import RATE, Audio, Decibels, at_level
from portero.codecs.catalogue import codec
from portero.codecs.channel import USUAL_LEVEL, Channel
from portero.engines import hub
from portero.engines.speaker.scoring import Line, score_of
from portero.engines.spectra import Floats

_BABBLE_SNR: Decibels = 14
_SHIFTS = (0.88, 1.12)  # of pitch and formants: enough to make another voice


def through(line: Line, audio: Audio) -> Audio:
    """As some of the owner's calls will come."""
    if line == "babble":
        channel = Channel((codec("gsm"),), _babble(), _BABBLE_SNR, seed=zlib.crc32(audio.tobytes()))
    else:
        channel = Channel((codec(line),))
    return channel.through(at_level(audio, USUAL_LEVEL))


def altered(audio: Audio) -> list[Audio]:
    """One copy keeps the voice and loses the words. The others do the opposite."""
    return [audio[::-1].copy(), *(soxr.resample(audio, RATE * by, RATE, "MQ") for by in _SHIFTS)]


def share_of_words(vector: Floats, of_altered: Floats) -> float:
    """How much a vector owes to what was said, rather than to who said it."""
    backward, *shifted = score_of(of_altered @ vector)
    return float(np.mean(shifted) - backward / 2)


@functools.cache
def _babble() -> Audio:
    return np.asarray(np.load(hub.WEIGHTS / "voices.npz")["babble"], np.float32)
