"""An utterance as a program hands it over: a path, a file's bytes, or samples with their rate."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import soxr
from numpy.typing import ArrayLike

from portero.codecs import files
from portero.codecs.audio import RATE, Audio, Seconds, speech_level
from portero.errors import BadInput

LONGEST: Seconds = 60
_SHORTEST = RATE // 4  # samples: less is filled up with silence, and is heard as no answer
_RATES = range(4000, 192_001)

AudioSource: TypeAlias = str | os.PathLike[str] | bytes | tuple[ArrayLike, int]


def read_utterance(source: AudioSource, longest: Seconds = LONGEST) -> Audio:
    """Stereo is taken only if its sides are alike, or one is silent: two people are never mixed."""
    if isinstance(source, tuple) and len(source) == 2:
        sides = _resampled(*source, longest)
    elif isinstance(source, bytes | bytearray | str | os.PathLike):
        file = (
            Path(source) if isinstance(source, str | os.PathLike) else files.InMemory(bytes(source))
        )
        sides = files.read_sides(file, longest=longest)
    else:
        raise BadInput("audio should be a path, a file's bytes, or (samples, rate)")
    quieter, louder = sorted((sides[0], sides[-1]), key=speech_level)
    if files.differ(louder, quieter) and speech_level(quieter) > -70:
        raise BadInput(f"{name_of(source)}: its two sides differ; pass the caller's alone")
    return np.pad(louder, (0, max(_SHORTEST - len(louder), 0)))


def name_of(source: AudioSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the audio"


def _resampled(given: ArrayLike, rate: int, longest: Seconds) -> Audio:
    """Integers are PCM, and floats lie between -1 and 1. Returns a row for each side."""
    samples = np.asarray(given)
    if samples.dtype.kind == "i":
        samples = samples / (2**31 if samples.dtype == np.int32 else 2**15)
    if samples.dtype.kind != "f" or samples.ndim not in (1, 2) or not np.isfinite(samples).all():
        raise BadInput("samples should be an array of finite floats, or of 16-bit integers")
    if rate not in _RATES:
        raise BadInput(f"the rate should be from {_RATES[0]} to {_RATES[-1]} samples a second")
    sides = np.atleast_2d(samples)
    sides = sides.T if len(sides) > 2 else sides
    if len(sides) not in (1, 2) or sides.shape[1] > longest * rate:
        raise BadInput(f"audio may have one or two channels, and last up to {longest:g} s")
    return np.array([soxr.resample(side.astype(np.float32), rate, RATE) for side in sides])
