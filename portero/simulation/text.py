"""A script run as text: the real dialogue, rules and accounts, with no audio and no models."""

import functools
import itertools
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from portero.auth.conversation import Answer, Handover
from portero.auth.evidence import Evidence
from portero.codecs.audio import Seconds
from portero.dialogs.actions import Ask, Prompt
from portero.dialogs.events import Signal
from portero.engines.activity import Speech
from portero.engines.recognition.phones import PHONES
from portero.engines.recognition.recogniser import Reading, Recognition
from portero.engines.speaker.calibration import Calibration
from portero.engines.speaker.scoring import CosineVerifier
from portero.engines.speaker.threshold import Backend
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.engines.spectra import Floats, unit
from portero.errors import PorteroError
from portero.ivr.lines.line import HungUp
from portero.ivr.timing import NO_INPUT
from portero.ivr.turns import entry, is_whole
from portero.languages.grammar import Grammar
from portero.languages.language import Language
from portero.simulation.caller import ScriptedCaller

_TURN: Seconds = 5
_UNSURE = 0.5  # an unsure utterance's cosine with its own voice
# An unsure utterance is in doubt, and passes only with two sure ones beside it.
_THRESHOLD = 1.5
_CALIBRATION = Calibration(
    spread=0.1,
    margin=_THRESHOLD,
    floor=0.6,
    ceiling=_THRESHOLD,
    same_person=(1, 1),
    synthetic=(0.5, 1),
    half_length=0,
    prior=(_THRESHOLD, _THRESHOLD),
    words=(0, 1),
    llr_slope=14,
    llr_at_threshold=12.6,
)


@functools.cache
def _summary(voice: str, likeness: float = 1) -> Floats:
    direction = unit(
        np.random.default_rng(zlib.crc32(voice.encode())).standard_normal(1024, np.float32)
    )
    return np.append(likeness * direction, np.float32(np.sqrt(1 - likeness**2)))


class _ByName(CosineVerifier):
    """A verifier to which every voice is a random direction, picked by its name."""

    model = "names"

    def measure(self, speech: Speech) -> Floats:
        raise PorteroError("a script that is run as text has no audio")


def verifier() -> SpeakerVerifier:
    return SpeakerVerifier({"name": Backend(_ByName(), _CALIBRATION, _summary("a stranger")[None])})


@dataclass(frozen=True)
class _Label:
    """Stands for a fingerprint: the serial number of each word's take."""

    label: bytes

    def fingerprint(self) -> bytes:
        return self.label

    def reuse(self, fingerprints: Sequence[bytes]) -> float:
        is_new = set(self.label.split()).isdisjoint(b" ".join(fingerprints).split())
        return -math.inf if is_new else math.inf


@functools.lru_cache(1000)
def _posteriors(text: str) -> Floats:
    """Of a string of phones that is picked by the text."""
    phones = 1 + np.random.default_rng(zlib.crc32(text.encode())).permutation(len(PHONES) - 1)[:12]
    return np.where(np.eye(len(PHONES))[phones], np.float32(0), np.float32(-20))


class TextEvidence:
    """Makes the evidence of an utterance out of its text."""

    def __init__(self) -> None:
        self._takes = itertools.count()
        self._last: dict[tuple[str, str], bytes] = {}
        self._last_take: dict[tuple[str, str], bytes] = {}

    def __call__(
        self, text: str, voice: str, grammar: Grammar, length: int | None, manner: str | None = None
    ) -> Evidence:
        digits = text.replace(" ", "")
        readings = {digits: 0} if digits.isdecimal() else grammar.readings(text.lower().split())
        ranked = sorted(readings, key=lambda each: (len(each) != length, readings[each]))
        if manner != "replayed" or (voice, text) not in self._last:
            words = list(digits) if digits.isdecimal() else [text]
            for word in words:
                if manner != "spliced" or (voice, word) not in self._last_take:
                    self._last_take[voice, word] = b"%d" % next(self._takes)
            self._last[voice, text] = b" ".join(self._last_take[voice, word] for word in words)
        return Evidence(
            Recognition(tuple(Reading(each, 10) for each in ranked[:1]), 1),
            _posteriors(voice if text == "name" else text),
            SpeakerStats(3, 30, {"name": _summary(voice, _UNSURE if manner == "unsure" else 1)}),
            _Label(self._last[voice, text]),
            "too_quiet" if manner == "quiet" else None,
        )


class TextTurns:
    def __init__(self, caller: ScriptedCaller, evidence: TextEvidence) -> None:
        self._caller, self._text_evidence = caller, evidence
        self.now: Seconds = 0

    def say(self, prompts: Sequence[Prompt]) -> None:
        self._caller.hear(prompts)

    def wait(self, seconds: Seconds) -> None:
        self.now += seconds

    def transfer(self, handover: Handover) -> bool:
        return self._caller.call.transfer == "works"

    def prompt(self, ask: Ask) -> None:
        self._caller.hear(ask.prompts)

    def listen(self, ask: Ask, language: Language) -> Answer:
        self.wait(_TURN)
        if (step := self._caller.answer()) is None:
            raise HungUp
        if step.fault:
            raise PorteroError("the script asked for a fault")
        if step.correct and ask.correctable:
            return Signal.CORRECTED
        if step.press:
            prefixes = itertools.accumulate(step.press)
            return entry(next((keys for keys in prefixes if is_whole(keys, ask)), step.press))
        if step.say and ask.speech:
            return self._text_evidence(
                step.say, str(step.voice), language.grammar, ask.length, step.manner
            )
        self.wait(NO_INPUT)
        return Signal.SILENCE
