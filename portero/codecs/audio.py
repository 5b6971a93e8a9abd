"""Audio inside Portero: mono, 8 kHz, floats between -1 and 1."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Audio: TypeAlias = NDArray[np.float32]
Seconds: TypeAlias = float
Decibels: TypeAlias = float

RATE = 8000
FRAME = 160
"""Samples in the 20 ms that a line delivers at a time."""
FRAME_TIME: Seconds = FRAME / RATE

_PCM, _STEP = np.dtype("<i2"), np.float32(1 / 32768)


def from_pcm(pcm: bytes) -> Audio:
    return np.frombuffer(pcm, _PCM) * _STEP


def to_pcm(audio: Audio) -> bytes:
    return np.clip(np.rint(audio * 32768), -32768, 32767).astype("<i2").tobytes()


def silence(seconds: Seconds) -> Audio:
    return np.zeros(round(seconds * RATE), np.float32)


def duration(audio: Audio) -> Seconds:
    return len(audio) / RATE


def frames(audio: Audio) -> Audio:
    """The whole 20 ms frames, one to a row."""
    return audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME)


def levels(audio: Audio) -> NDArray[np.float32]:
    """Each frame's power, in decibels below full scale."""
    decibels: NDArray[np.float32] = 10 * np.log10(frames(audio).var(axis=1) + 1e-10)
    return decibels


def speech_level(audio: Audio) -> Decibels:
    return level_of([audio])


def level_of(blocks: Iterable[Audio]) -> Decibels:
    """The mean power of the frames within 25 dB of the loudest, so that pauses do not count."""
    each = np.concatenate([silence(0), *map(levels, blocks)])
    if not each.size:
        return -100.0
    return float(10 * np.log10(np.mean(10 ** (each[each > each.max() - 25] / 10))))


def at_level(audio: Audio, level: Decibels) -> Audio:
    return audio * np.float32(10 ** ((level - speech_level(audio)) / 20))


def trimmed(audio: Audio, below: Decibels = 40) -> Audio:
    """Without the ends that are so far below the loudest frame."""
    each = levels(audio)
    loud = np.flatnonzero(each > each.max() - below)
    return audio[max(loud[0] - 1, 0) * FRAME : (loud[-1] + 2) * FRAME]
