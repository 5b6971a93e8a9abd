"""What a verifier must offer, and the one way in which its vectors are scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from portero.codecs.audio import Decibels, Seconds
from portero.engines.activity import Speech
from portero.engines.spectra import Floats, unit

NORMAL = NormalDist()
USUAL_ENROLMENT: Seconds = 12
USUAL_TEST: Seconds = 5
"""Of speech without its pauses. Thresholds are for these lengths."""

Line = Literal["babble", "gsm", "amr-7.4"]


class Verifier(Protocol):
    @property
    def model(self) -> str:
        """Names its weights. It must change whenever the summary of the same speech would."""

    @property
    def keeps_takes(self) -> bool:
        """Whether its summaries are small enough for a voiceprint to keep one for each take."""

    @property
    def lines(self) -> Mapping[Line, float]:
        """The share that a take's copy through each has in a voiceprint. The take has the rest."""

    def measure(self, speech: Speech) -> Floats:
        """A summary, which is what a voiceprint keeps. Summaries can be added."""

    def vector(self, summary: Floats) -> Floats:
        """Of length one. Voices are compared by the cosine."""

    def background(self, vector: Floats, others: Floats) -> Floats:
        """The part of an owner's vector that says nothing, since other voices share it."""

    def trials(self, vectors: Floats, others: Floats) -> Floats:
        """The cosine of each owner (a row) with each of the rest, as if they had no account."""


class CosineVerifier:
    """The base of a verifier whose summaries are embeddings, which need nothing done to them."""

    keeps_takes = True
    lines: Mapping[Line, float] = {}

    def vector(self, summary: Floats) -> Floats:
        return unit(summary)

    def background(self, vector: Floats, others: Floats) -> Floats:
        return np.zeros_like(vector)

    def trials(self, vectors: Floats, others: Floats) -> Floats:
        return vectors @ vectors.T


@dataclass(frozen=True)
class SpeakerModel:
    """A voiceprint as one verifier sees it."""

    verifier: str
    seconds: Seconds
    snr: Decibels
    vector: Floats = field(repr=False)
    words: float | None
    """Its `share_of_words`, if it has the copies that show it."""


def score_of(cosines: ArrayLike) -> Floats:
    scores: Floats = np.arctanh(np.clip(cosines, -0.995, 0.995))
    return scores


def length_gain(seconds: ArrayLike, usual: Seconds, half_length: Seconds) -> Floats:
    """What brings a cosine to what it would be at the usual length. Chance makes it smaller."""
    gain: Floats = np.sqrt((1 + half_length / np.asarray(seconds)) / (1 + half_length / usual))
    return gain
