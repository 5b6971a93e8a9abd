"""Populations of real speakers, measured once, for the calibration and for benchmarks.voices.

An enrolment is about 15 s. An attempt is up to three utterances of about 3 s, as in a call. Where a
corpus has several takes of ten words, they are spliced: the enrolment is a PIN twice and all ten
words, and an attempt is the PIN and random words, from other takes.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from portero.codecs.audio import RATE, Audio, at_level, duration, silence
from portero.codecs.catalogue import codec
from portero.codecs.channel import USUAL_LEVEL, Channel
from portero.codecs.files import read
from portero.engines.activity import condensed
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.evaluation.conditions import coloured, in_babble, room
from portero.evaluation.manifest import Recording, read_corpus
from training import kept, splits

POPULATIONS = (
    "librispeech",
    "arabic",
    "mandarin",
    "an4",
    "speechcommands",
    "speechocean762",
    "fsdd",
    "arabic, one room",
    "an4, one room",
)
"""In "one room", every speaker is put through the same simulated room, handset and noise."""
CONDITIONS = ("clean", "noisy", "codec")
_CODECS = ("g729", "gsm", "amr", "amr-5.9")
_WORDS = {"arabic": (6, 5), "fsdd": (6, 5), "mandarin": (4, 3)}  # in a PIN, and in an answer
_PINS = 2
_UTTERANCE = 3 * RATE


@dataclass(frozen=True)
class Sitting:
    """One speaker on one occasion, with one PIN."""

    speaker: str
    sex: str
    occasion: str
    pin: int
    takes: list[SpeakerStats]
    attempts: dict[str, list[list[SpeakerStats]]]
    """By condition."""


Cut = tuple[Recording, int, list[Audio], list[list[Audio]]]
"""One of the sitting's recordings, its PIN, its takes and its attempts."""


def corpus_of(population: str) -> str:
    return population.partition(",")[0]


@functools.cache
def sittings(root: Path, population: str) -> list[Sitting]:
    """`strangers` is one too: their takes and their one attempt are the same speech."""
    return kept(f"sittings/{population}", lambda: list(_measured(root, population)))


def _measured(root: Path, population: str) -> Iterator[Sitting]:
    corpus, rng = corpus_of(population), np.random.default_rng(0)
    verifier = SpeakerVerifier.load()
    talk = [condensed(read(each.path)) for each in read_corpus(root / "commonvoice")[::4]]
    line = Channel((codec("alaw"),))
    if corpus != population:
        line = Channel(line.codecs, splits.noises(root, test=False)[1], 22)

    def heard(audio: Audio) -> Audio:
        if corpus != population:
            audio = room(coloured(audio, np.random.default_rng(5)), np.random.default_rng(1))
        return line.through(at_level(audio, USUAL_LEVEL))

    def attempt(said: list[Audio], condition: str) -> list[SpeakerStats]:
        other = Channel((codec(rng.choice(_CODECS)),))
        through: dict[str, Callable[[Audio], Audio]] = {
            "clean": lambda audio: audio,
            "noisy": lambda audio: in_babble(audio, talk, rng),
            "codec": other.through,
        }
        return [verifier.measure(through[condition](audio)) for audio in said]

    recordings = (
        splits.talkative(root) if corpus == "speechcommands" else read_corpus(root / corpus)
    )
    for own in _grouped(recordings, lambda each: (each.speaker, each.occasion)):
        cuts = _spliced(own, *_WORDS[corpus], rng) if corpus in _WORDS else _cut(own, corpus, rng)
        for first, pin, takes, attempts in cuts:
            enrolled = [verifier.for_enrolment(a, verifier.measure(a)) for a in map(heard, takes)]
            said = [list(map(heard, each)) for each in attempts]
            tried = {name: [attempt(each, name) for each in said] for name in CONDITIONS}
            yield Sitting(first.speaker, first.sex, first.occasion, pin, enrolled, tried)


def _cut(own: Sequence[Recording], corpus: str, rng: np.random.Generator) -> Iterator[Cut]:
    audios = [read(own[index].path) for index in rng.permutation(len(own))]
    is_read = corpus in ("librispeech", "strangers")
    audio = np.concatenate([each if is_read else condensed(each, 5) for each in audios])
    pieces = np.array_split(audio, max(round(len(audio) / _UTTERANCE), 1))
    if corpus == "strangers":
        yield from [(own[0], 0, pieces, [pieces])] if duration(audio) >= 6 else []
    elif len(pieces) >= 4:
        count = min(len(pieces) - 2, 5)
        attempts = [pieces[at : at + 3] for at in range(count, len(pieces) - 1, 3)]
        yield own[0], 0, pieces[:count], attempts[:3]


def _spliced(
    own: Sequence[Recording], length: int, answer: int, rng: np.random.Generator
) -> Iterator[Cut]:
    by_word = _grouped(sorted(own, key=_word), _word)
    words = [[read(each.path) for each in takes[:16]] for takes in by_word]
    used = Counter[int]()

    def say(digits: Iterable[int], half: int) -> Audio:
        parts = []
        for digit in digits:
            count = len(words[digit]) // 2
            used[digit] += 1
            parts += [words[digit][half * count + used[digit] % count], silence(0.1)]
        return np.concatenate(parts)

    for pin in range(_PINS):
        digits = np.random.default_rng(pin).permutation(10)[:length]
        takes = [say(each, 0) for each in (digits, digits, *np.split(rng.permutation(10), 2))]
        attempts = [
            [say(each, 1) for each in (digits, *(rng.permutation(10)[:answer] for _ in "12"))]
            for _ in range(2)
        ]
        yield own[0], pin, takes, attempts


def _word(recording: Recording) -> str:
    return recording.digits or recording.text


def _grouped(
    recordings: Iterable[Recording], key: Callable[[Recording], object]
) -> list[list[Recording]]:
    groups = defaultdict(list)
    for each in recordings:
        groups[key(each)].append(each)
    return list(groups.values())
