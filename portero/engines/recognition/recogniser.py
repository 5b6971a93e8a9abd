"""From audio to digits: Whisper's encoder, our phone head, and a language's number grammar."""

import functools
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from portero.codecs.audio import Audio, duration
from portero.engines import hub
from portero.engines.activity import condensed
from portero.engines.recognition import whisper
from portero.engines.recognition.phones import BLANK, PHONES, phones
from portero.engines.recognition.search import Search, Words
from portero.engines.recognition.spotting import Spot, WordSpotter
from portero.engines.spectra import Floats
from portero.errors import BadInput
from portero.languages.grammar import Grammar

LANGUAGES = ("", "en", "es", "fr", "ca", "gl", "eu")
"""Those that the head can be told to expect. In noise it would otherwise drift into English."""
ALTERNATIVES = 2
NEARLY = 2.0
"""An alternative is at most so many nats behind the best reading."""
_SHORTER = 6.0  # nats: if a shorter number is this close, it is better to wait than to cut in
_SHORTER_BY_AN_END = 3.0  # a first or last "un" is one phone, which costs only 4 as a stray one
_EXTRA_GROUP = 2.0  # nats, for reading "twenty one" as 20 and 1
_IN_GROUPS = 1.5  # nats, once: most callers say their digits one by one
_HOPELESS = 2.5  # nats a phone, for the best words of any length
_PASSES = ((13.0, 40), (22.0, 160))  # beam and paths; the second only if the first finds nothing

_search, _spotter = functools.cache(Search), functools.cache(WordSpotter)


class Reading(NamedTuple):
    digits: str
    score: float
    """Its log-likelihood ratio against the closest competitor."""


@dataclass(frozen=True)
class Recognition:
    readings: tuple[Reading, ...] = field(default=(), repr=False)
    """The best, and any that are nearly as likely. Empty if no number was heard."""
    confidence: float = 0
    """The probability that the best is right in every digit."""
    complete: bool = False
    """It plainly has the length asked for, and no further word could belong to it."""


class Candidates(NamedTuple):
    """What the search found, and the cues by which it is judged."""

    costs: dict[str, float]
    words: Words
    complete: bool
    cues: list[float]


class Recogniser:
    def __init__(
        self, head: Path = hub.WEIGHTS / "head.onnx", adapters: Path | None = whisper.ADAPTERS
    ) -> None:
        self._encode = whisper.Encoder(adapters)
        self._head = hub.Session(head)
        self._classifiers = json.loads((hub.WEIGHTS / "confidence.json").read_text())

    def posteriors(self, audio: Audio, language: str = "") -> Floats:
        """The log-probability of each phone, every 40 ms of the audio less its long pauses."""
        speech = condensed(audio)
        if duration(speech) > whisper.LONGEST:
            raise BadInput(f"over {whisper.LONGEST:g} s of sound, the most for one utterance")
        if not speech.size:
            return np.zeros((0, len(PHONES)), np.float32)
        told = [LANGUAGES.index(language) if language in LANGUAGES else 0]
        return self._head(states=self._encode(speech)[None], language=told)

    def prepare(self, grammar: Grammar) -> None:
        """Check a grammar's pronunciations now, and not in its first call."""
        _search(grammar)
        _spotter(grammar)

    def spot(self, posteriors: Floats, grammar: Grammar) -> list[Spot]:
        return _spotter(grammar)(posteriors)

    def read(
        self,
        posteriors: Floats,
        grammar: Grammar,
        length: int | None = None,
        *,
        quick: bool = False,
    ) -> Recognition:
        """The number that was said, of that many digits if `length` is given."""
        found = candidates(posteriors, grammar, length, quick=quick)
        if found is None or self._probability("number", found.cues) < 0.5:
            return Recognition()
        (best, lowest), *others = found.costs.items()
        rival = others[0][1] if others else lowest + _PASSES[0][0]
        readings = [Reading(best, rival - lowest)]
        readings += [Reading(d, lowest - cost) for d, cost in others if cost - lowest <= NEARLY]
        confidence = self._probability("right", found.cues)
        return Recognition(tuple(readings[: 1 + ALTERNATIVES]), confidence, found.complete)

    def _probability(self, that: str, cues: list[float]) -> float:
        return (1 + math.tanh(np.dot(self._classifiers[that], [*cues, 1]) / 2)) / 2


def best_phones(posteriors: Floats) -> list[int]:
    """The likeliest phones, with no regard to words."""
    path = posteriors.argmax(axis=1)
    return [int(phone) for phone in path[(np.diff(path, prepend=BLANK) != 0) & (path != BLANK)]]


def candidates(
    posteriors: Floats, grammar: Grammar, length: int | None, *, quick: bool = False
) -> Candidates | None:
    heard = len(best_phones(posteriors))
    if not heard or heard < (length or 0):
        return None
    for beam, most in _PASSES[: 1 if quick else 2]:
        runs = _search(grammar)(posteriors, beam, most)
        costs, words = _digit_strings(runs, grammar, length, beam)
        if costs or min(runs.values(), default=0) > _HOPELESS * heard:
            break
    if not costs:
        return None
    lowest, *_ = costs.values()
    expected = sum(len(phones(grammar.words[word][0])) for word in words if word in grammar.words)
    doubt = sum(math.exp(lowest - cost) for cost in costs.values()) - 1
    cues = [
        min(max(lowest, 0) / expected, 6),
        math.log1p(max(lowest, 0)),
        math.log(doubt + 1e-4),
        min(lowest - min(runs.values()), 20),
        math.log(expected),
        abs(math.log(heard / expected)),
        float(length is not None),
    ]
    # "Zero two" can sound like "zero nought two", and then a digit is still to come.
    margins = dict.fromkeys(_less_an_end(words, grammar), _SHORTER_BY_AN_END)
    rivals = (
        grammar.readings(run)
        for run, cost in runs.items()
        if cost - lowest <= margins.get(run, _SHORTER)
    )
    complete = (
        length is not None
        and grammar.is_complete(words, length)
        and all(max(map(len, readings), default=length) >= length for readings in rivals)
    )
    return Candidates(costs, words, complete, cues)


def _less_an_end(words: Words, grammar: Grammar) -> list[Words]:
    """Without the first word and without the last, where that is a digit's usual name."""
    usual = grammar.spell("0123456789")
    return [run for end, run in ((words[0], words[1:]), (words[-1], words[:-1])) if end in usual]


def _digit_strings(
    runs: dict[Words, float], grammar: Grammar, length: int | None, beam: float
) -> tuple[dict[str, float], Words]:
    """The cost of each digit string, the lowest first, and the likeliest words that fit."""
    costs: dict[str, float] = {}
    best: Words = ()
    plain = grammar.digit_words.keys() | grammar.fillers.keys()
    runs = {words: cost + _IN_GROUPS * (not plain >= set(words)) for words, cost in runs.items()}
    for words in sorted(runs, key=runs.__getitem__):
        if best and runs[words] > runs[best] + beam / 2 and len(costs) > 1:
            break
        readings = grammar.readings(words)
        for digits, groups in readings.items():
            if length in (None, len(digits)):
                cost = runs[words] + _EXTRA_GROUP * (groups - min(readings.values()))
                costs[digits] = -float(np.logaddexp(-cost, -costs.get(digits, math.inf)))
                best = best or words
    return dict(sorted(costs.items(), key=lambda item: item[1])), best
