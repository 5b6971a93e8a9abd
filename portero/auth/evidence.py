"""From an utterance to evidence. `Engines.analyse` is the one place where that happens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

import numpy as np

from portero.auth.caller_voice import CallerVoice
from portero.codecs.audio import Audio, Decibels, Seconds, duration, speech_level
from portero.config.settings import DecisionSettings
from portero.dialogs.actions import Ask, Expect
from portero.engines.activity import speech_in
from portero.engines.freshness import Fingerprinter, products
from portero.engines.recognition.recogniser import Recogniser, Recognition, best_phones
from portero.engines.recognition.utterance import SURE_ENOUGH, Utterance
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, pooled
from portero.engines.spectra import Floats
from portero.languages.language import Language

_QUIETEST: Decibels = -55
_NOISIEST: Decibels = 11  # peaks over the noise
_MOST_CLIPPED = 0.02
_BRIEFEST_DIGIT: Seconds = 0.16
FEWEST_PHONES = 3
_DOUBTFUL = 0.3  # the recogniser's confidence


class Freshness(Protocol):
    """A `Fingerprinter`, or its stand-in in a script that is run as text."""

    def fingerprint(self) -> bytes: ...
    def reuse(self, fingerprints: Sequence[bytes]) -> float: ...


@dataclass(frozen=True, repr=False)
class Evidence:
    """All that a conversation needs of an utterance."""

    recognition: Recognition
    posteriors: Floats
    stats: SpeakerStats
    freshness: Freshness
    flaw: str | None
    """Why it would not do as a take: too_quiet, too_loud or too_short."""
    stats_by_all: Callable[[], SpeakerStats] | None = None
    """For an account that lacks the best verifier, if `stats` is by that alone."""


@dataclass(frozen=True)
class Engines:
    recogniser: Recogniser
    verifier: SpeakerVerifier

    @classmethod
    def load(cls, settings: DecisionSettings, *, neural: bool = True) -> Self:
        products.session()  # now, so that no caller waits for it
        return cls(Recogniser(), SpeakerVerifier.load(settings.calibration, neural=neural))

    def utterance(self, audio: Audio, language: Language) -> Utterance:
        return Utterance.of(audio, language, self.recogniser)

    def analyse(
        self,
        utterance: Utterance,
        ask: Ask,
        recognition: Recognition | None = None,
        caller: CallerVoice | None = None,
    ) -> Evidence:
        """Of the caller's answer alone. Pass its `recognition` if the utterance is just that."""
        if recognition is None:
            utterance, recognition = _answer(utterance, ask, caller)
        audio = utterance.audio
        verifier, enrolling = self.verifier, ask.voice == "enrol"
        stats = verifier.measure(audio, best_only=not enrolling) if ask.voice else pooled([])
        return Evidence(
            recognition,
            utterance.posteriors,
            verifier.for_enrolment(audio, stats) if enrolling else stats,
            Fingerprinter(audio),
            _flaw(utterance, ask.length),
            partial(verifier.measure, audio) if ask.voice and not enrolling else None,
        )


def _answer(
    utterance: Utterance, ask: Ask, caller: CallerVoice | None
) -> tuple[Utterance, Recognition]:
    """Of the length asked for, unless that is doubtful and another length is clear."""
    part, asked = caller.number(utterance, ask.length) if caller else utterance.number(ask.length)
    if Expect.NAME in ask.speech and not (Expect.NUMBER in ask.speech and asked.readings):
        return utterance.name(), asked
    if ask.length is None or asked.confidence > _DOUBTFUL:
        return part, asked
    other, free = utterance.number(None)
    return (other, free) if free.confidence > SURE_ENOUGH or not asked.readings else (part, asked)


def _flaw(utterance: Utterance, length: int | None) -> str | None:
    audio = utterance.audio
    if np.mean(np.abs(audio) > 0.95) > _MOST_CLIPPED:
        return "too_loud"
    speech = speech_in(audio)
    if speech_level(audio) < _QUIETEST or speech.snr < _NOISIEST:
        return "too_quiet"
    brief = duration(speech.alone) < _BRIEFEST_DIGIT * (length or 2)
    return "too_short" if brief or len(best_phones(utterance.posteriors)) < FEWEST_PHONES else None
