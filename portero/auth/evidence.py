"""What a caller said in one turn, and what the engines make of it, each worked out once."""

import functools
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from portero.codecs.audio import Audio, Decibels, Seconds, duration, speech_level
from portero.config.settings import DecisionSettings
from portero.engines import freshness
from portero.engines.activity import speech_in
from portero.engines.recognition import names
from portero.engines.recognition.recogniser import Recogniser, Recognition, best_phones
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.engines.spectra import Floats
from portero.languages.language import Language

_QUIETEST: Decibels = -55
_NOISIEST: Decibels = 11  # peaks over the noise
_MOST_CLIPPED = 0.02
_BRIEFEST_DIGIT: Seconds = 0.16
_FEWEST_PHONES = 3
_STRAINED, _SURE_ENOUGH = 0.3, 0.7  # confidences

T = TypeVar("T")


class once(functools.cached_property[T]):  # noqa: N801
    """Without the lock that in Python 3.11 all instances share: calls would take turns at it."""

    def __init__(self, work: Callable[[Any], T]) -> None:
        super().__init__(work)
        self.lock = nullcontext()


class Utterance(Protocol):
    """Audio, or in a script run as text, a line that stands for it."""

    @property
    def recognition(self) -> Recognition: ...
    @property
    def sample(self) -> SpeakerStats: ...
    @property
    def enrolment_sample(self) -> SpeakerStats: ...
    @property
    def fingerprint(self) -> bytes: ...
    @property
    def flaw(self) -> str | None: ...
    @property
    def name(self) -> bytes: ...
    def repeats(self, fingerprints: Sequence[bytes]) -> bool: ...
    def names(self, known: Mapping[str, bytes]) -> str | None: ...


@dataclass(frozen=True)
class Engines:
    recogniser: Recogniser
    verifier: SpeakerVerifier

    @classmethod
    def load(cls, settings: DecisionSettings, *, neural: bool = True) -> Self:
        return cls(Recogniser(), SpeakerVerifier.load(settings.calibration, neural=neural))


@dataclass(repr=False)
class Spoken:
    audio: Audio
    engines: Engines
    language: Language
    length: int | None

    @once
    def posteriors(self) -> Floats:
        return self.engines.recogniser.posteriors(self.audio, self.language.code)

    @property
    def is_speech(self) -> bool:
        return len(best_phones(self.posteriors)) >= _FEWEST_PHONES - (self.length is None)

    @property
    def is_complete(self) -> bool:
        return self._at_a_glance.complete and self._at_a_glance.confidence > _SURE_ENOUGH

    @property
    def digits_so_far(self) -> int:
        recognition = self.engines.recogniser.read(
            self.posteriors, self.language.grammar, quick=True
        )
        return len(recognition.readings[0].digits) if recognition.readings else 0

    @once
    def _at_a_glance(self) -> Recognition:
        return self.engines.recogniser.read(
            self.posteriors, self.language.grammar, self.length, quick=True
        )

    @once
    def recognition(self) -> Recognition:
        """Of the length asked for, unless that is a strain and another length is plain."""
        read = functools.partial(
            self.engines.recogniser.read, self.posteriors, self.language.grammar
        )
        recognition = self._at_a_glance if self._at_a_glance.readings else read(self.length)
        if self.length is None or recognition.confidence > _STRAINED:
            return recognition
        free = read(None)
        return free if free.confidence > _SURE_ENOUGH or not recognition.readings else recognition

    @once
    def sample(self) -> SpeakerStats:
        return self.engines.verifier.sample(self.audio)

    @property
    def enrolment_sample(self) -> SpeakerStats:
        return self.engines.verifier.for_enrolment(self.audio, self.sample)

    @once
    def fingerprinter(self) -> freshness.Fingerprinter:
        return freshness.Fingerprinter(self.audio)

    @property
    def fingerprint(self) -> bytes:
        return self.fingerprinter.fingerprint()

    @property
    def name(self) -> bytes:
        return names.spelling(self.posteriors)

    @property
    def flaw(self) -> str | None:
        if np.mean(np.abs(self.audio) > 0.95) > _MOST_CLIPPED:
            return "too_loud"
        speech = speech_in(self.audio)
        if speech_level(self.audio) < _QUIETEST or speech.snr < _NOISIEST:
            return "too_quiet"
        brief = duration(speech.alone) < _BRIEFEST_DIGIT * (self.length or 2)
        return "too_short" if brief or len(self.name) < _FEWEST_PHONES else None

    def prepare(self) -> None:
        """Do the work of a verdict now, while the caller is not waiting for it."""
        _ = self.sample, self.fingerprinter

    def repeats(self, fingerprints: Sequence[bytes]) -> bool:
        return self.fingerprinter.repeats(fingerprints)

    def names(self, known: Mapping[str, bytes]) -> str | None:
        return names.identify(self.posteriors, known)
