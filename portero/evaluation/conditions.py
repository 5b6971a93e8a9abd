"""Test conditions that a channel's settings do not cover: babble, rooms and handsets."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import signal

from portero.codecs.audio import RATE, Audio, Decibels, at_level
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel


def babble(talk: Sequence[Audio], samples: int, rng: Generator, voices: int = 8) -> Audio:
    """Several of the recordings at once, at the same level."""
    chosen = (talk[index] for index in rng.integers(len(talk), size=voices))
    each = [
        np.resize(np.roll(at_level(one, -26), rng.integers(len(one))), samples) for one in chosen
    ]
    mixed: Audio = np.sum(each, axis=0)
    return mixed


def in_babble(
    audio: Audio, talk: Sequence[Audio], rng: Generator, snr: Decibels = 10, then: str = "gsm"
) -> Audio:
    """The noisy condition of the docs: eight other voices at 10 dB, then GSM."""
    return Channel((codec(then),), babble(talk, len(audio), rng), snr).through(at_level(audio, -26))


def room(audio: Audio, rng: Generator) -> Audio:
    """Reverberation: noise that dies away in 0.1 to 0.6 s, after the direct sound."""
    time = np.arange(RATE // 2) / RATE
    response = rng.normal(size=len(time)) * 10 ** (-3 * time / rng.uniform(0.1, 0.6))
    response *= 10 ** (-rng.uniform(0, 15) / 20) / np.linalg.norm(response)
    response[0] = 1
    return _filtered(audio, response)


def coloured(audio: Audio, rng: Generator) -> Audio:
    """A handset and its line: an uneven response, often cut to the telephone band."""
    hertz = np.linspace(0, RATE / 2, 129)
    decibels = np.interp(hertz, np.linspace(0, RATE / 2, 9), rng.normal(0, 4, 9))
    decibels += rng.normal(0, 6) * hertz / hertz[-1]
    gain = 10 ** (decibels / 20)
    if rng.random() < 0.6:
        low, high = rng.uniform(150, 400), rng.uniform(3200, 3800)
        gain *= np.interp(hertz, [low / 2, low, high, high + 250], [0.01, 1, 1, 0.01])
    return _filtered(audio, signal.firwin2(129, hertz, gain, fs=RATE))


def _filtered(audio: Audio, response: np.typing.NDArray[np.float64]) -> Audio:
    filtered: Audio = signal.fftconvolve(audio, response)[: len(audio)].astype(np.float32)
    return filtered
