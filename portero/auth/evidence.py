"""From an utterance to evidence. `Engines.analyse` is the one place where that happens."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from portero.codecs.audio import Audio, Decibels, Seconds, duration, speech_level
from portero.config.settings import DecisionSettings
from portero.dialogs.actions import Ask
from portero.engines.activity import speech_in
from portero.engines.freshness import Fingerprinter
from portero.engines.recognition.recogniser import Recogniser, Recognition, best_phones
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, pooled
from portero.engines.spectra import Floats
from portero.languages.language import Language

_QUIETEST: Decibels = -55
_NOISIEST: Decibels = 11  # peaks over the noise
_MOST_CLIPPED = 0.02
_BRIEFEST_DIGIT: Seconds = 0.16
FEWEST_PHONES = 3
_DOUBTFUL, SURE_ENOUGH = 0.3, 0.7  # the recogniser's confidence


class Freshness(Protocol):
    """A `Fingerprinter`, or its stand-in in a script that is run as text."""

    def fingerprint(self) -> bytes: ...
    def repeats(self, fingerprints: Sequence[bytes]) -> bool: ...


@dataclass(frozen=True, repr=False)
class Utterance:
    audio: Audio
    language: Language
    posteriors: Floats
    """The log-probability of each phone, frame by frame."""


@dataclass(frozen=True, repr=False)
class Evidence:
    """All that a conversation needs of an utterance. It holds no audio."""

    recognition: Recognition
    posteriors: Floats
    stats: SpeakerStats
    freshness: Freshness
    flaw: str | None
    """Why it would not do as a take: too_quiet, too_loud or too_short."""


@dataclass(frozen=True)
class Engines:
    recogniser: Recogniser
    verifier: SpeakerVerifier

    @classmethod
    def load(cls, settings: DecisionSettings, *, neural: bool = True) -> Self:
        return cls(Recogniser(), SpeakerVerifier.load(settings.calibration, neural=neural))

    def utterance(self, audio: Audio, language: Language) -> Utterance:
        return Utterance(audio, language, self.recogniser.posteriors(audio, language.code))

    def read(self, utterance: Utterance, length: int | None, *, quick: bool = False) -> Recognition:
        return self.recogniser.read(
            utterance.posteriors, utterance.language.grammar, length, quick=quick
        )

    def analyse(
        self, utterance: Utterance, ask: Ask, recognition: Recognition | None = None
    ) -> Evidence:
        """Pass the `recognition` if the utterance is known to be the whole number."""
        audio = utterance.audio
        stats = self.verifier.sample(audio) if ask.voice else pooled([])
        return Evidence(
            recognition or self._recognise(utterance, ask.length),
            utterance.posteriors,
            self.verifier.for_enrolment(audio, stats) if ask.voice == "enrol" else stats,
            Fingerprinter(audio),
            _flaw(utterance, ask.length),
        )

    def _recognise(self, utterance: Utterance, length: int | None) -> Recognition:
        """Of the length asked for, unless that is doubtful and another length is clear."""
        asked = self.read(utterance, length)
        if length is None or asked.confidence > _DOUBTFUL:
            return asked
        free = self.read(utterance, None)
        return free if free.confidence > SURE_ENOUGH or not asked.readings else asked


def _flaw(utterance: Utterance, length: int | None) -> str | None:
    audio = utterance.audio
    if np.mean(np.abs(audio) > 0.95) > _MOST_CLIPPED:
        return "too_loud"
    speech = speech_in(audio)
    if speech_level(audio) < _QUIETEST or speech.snr < _NOISIEST:
        return "too_quiet"
    brief = duration(speech.alone) < _BRIEFEST_DIGIT * (length or 2)
    return "too_short" if brief or len(best_phones(utterance.posteriors)) < FEWEST_PHONES else None
