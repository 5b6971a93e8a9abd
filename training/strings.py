"""Training examples for the recogniser: clips strung together, degraded, and encoded by Whisper."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from portero.codecs import tones
from portero.codecs.audio import Audio, Seconds, duration, silence, trimmed
from portero.engines.activity import condensed
from portero.engines.recognition.phones import phones
from portero.engines.recognition.whisper import Encoder
from training import clips, kept, splits, synthetic
from training.augment import ALL_CODECS, Degrader, other_voice
from training.clips import Clip

SHARD: Seconds = 600
# Each source's share of the strings in a shard of real speech.
_REAL = {
    "an4-numbers": 0.11,
    "an4": 0.11,
    "fsdd": 0.06,
    "speechcommands": 0.11,
    "speechocean762": 0.06,
    "librispeech": 0.03,
    "digits": 0.09,
    "asterisk": 0.16,
    "tuxpaint": 0.22,
    "nothing": 0.05,
}
# From this shard on, strings are longer, of slow words said one by one, and always in babble.
FIRST_HARD = 110
_HARD = {
    "an4-numbers": 0.14,
    "fsdd": 0.04,
    "speechcommands": 0.07,
    "speechocean762": 0.1,
    "digits": 0.25,
    "words": 0.4,
}
TRAINING_BREATHS = range(synthetic.BREATHS - 54)
TUNING_BREATHS = range(synthetic.BREATHS - 54, synthetic.BREATHS)


@dataclass(frozen=True)
class Example:
    voice: str
    phones: tuple[int, ...]
    states: NDArray[np.float16]

    @property
    def language(self) -> str:
        return language_of(self.voice)


def language_of(voice: str) -> str:
    """The voices of Debian and of Kokoro are named for theirs. The corpus's are English."""
    named = re.search(r"^(\w\w)-\d|-(\w\w)2?$", voice)
    return named[1] or named[2] if named else "en" if voice else ""


class Strings:
    def __init__(self, root: Path, codecs: dict[str, float] = ALL_CODECS) -> None:
        real = clips.real(root)
        self._voices = by_voice(real)
        words = [
            c for c in real if c.voice[-3:] in ("-es", "-fr", "-ca", "-it") and " " not in c.ipa
        ]
        self._voices |= by_voice(replace(clip, source="words") for clip in words)
        talk = [clip.audio for clip in real if duration(clip.audio) > 2.5]
        self._degrade = Degrader(talk, splits.noises(root, test=False), codecs)
        self._encode = Encoder(adapters=None)
        self._folder = "strings/" + ("all" if codecs is ALL_CODECS else "-".join(codecs))

    def shard(self, index: int) -> list[Example]:
        """Ten minutes of examples: real speech if the index is even, and synthetic if odd."""
        return kept(f"{self._folder}/{index}", lambda: self._shard(index))

    def _shard(self, index: int) -> list[Example]:
        rng = np.random.default_rng(index)
        examples, seconds, hard = [], 0.0, index >= FIRST_HARD
        while seconds < SHARD:
            voice, ipa, audio = (self._synthetic if index % 2 else self._real)(rng, hard)
            audio = condensed((self._degrade.in_a_crowd if hard else self._degrade)(audio, rng))
            if duration(audio) > 0.3:
                examples.append(Example(voice, phones(ipa), self._encode(audio).astype(np.float16)))
                seconds += duration(audio)
        return examples

    def _real(self, rng: Generator, hard: bool) -> tuple[str, str, Audio]:
        shares = _HARD if hard else _REAL
        source = rng.choice(list(shares), p=list(shares.values()))
        if source == "nothing":
            return "", "", self._no_speech(rng)
        voices = self._voices[source]
        own = voices[rng.integers(len(voices))]
        chosen, wanted = list[Clip](), rng.uniform(2 if hard else 0.3, 4)
        while sum(duration(clip.audio) for clip in chosen) < wanted:
            chosen.append(own[rng.integers(len(own))])
        audio = spliced([clip.audio for clip in chosen], rng)
        tempo = rng.uniform(0.75, 1.25) if rng.random() < 0.4 else 1
        return own[0].voice, _said(chosen), other_voice(audio, random_pitch(rng), tempo)

    def _synthetic(self, rng: Generator, hard: bool) -> tuple[str, str, Audio]:
        index = int(rng.choice(TRAINING_BREATHS))
        own = clips.breaths(range(index, index + 1))
        count = min(len(own), 6) if hard else rng.integers(1, min(len(own), 7) + 1)
        if rng.random() < 0.45 and not hard:
            chosen = own[rng.integers(len(own) - count + 1) :][:count]
            parts = [np.concatenate([clip.audio for clip in chosen])]
        else:
            chosen = [own[at] for at in rng.permutation(len(own))[:count]]
            parts = [clip.audio for clip in chosen]
        audio = spliced([faded(trimmed(part)) for part in parts], rng)
        tempo = rng.uniform(0.52, 1.05) if rng.random() < 0.7 else 1
        tempo = rng.uniform(0.5, 0.85) if hard else tempo
        return own[0].voice, _said(chosen), other_voice(audio, random_pitch(rng), tempo)

    def _no_speech(self, rng: Generator) -> Audio:
        if rng.random() < 0.8:
            return self._degrade.noise(len(silence(rng.uniform(1, 4))), rng)
        notes = 220 * 2 ** (rng.integers(0, 36, (rng.integers(1, 9), rng.integers(1, 4))) / 12)
        return spliced([tones.chord(chord, rng.uniform(0.08, 0.6)) for chord in notes], rng)


def spliced(parts: Iterable[Audio], rng: Generator) -> Audio:
    """One after another, with pauses of a length that varies from string to string."""
    longest = rng.choice([0.05, 0.2, 0.45])
    pieces = [silence(rng.uniform(0.02, 0.5))]
    for part in parts:
        pieces += [part * np.float32(rng.uniform(0.75, 1.3)), silence(rng.uniform(0, longest))]
    return np.concatenate([*pieces, silence(rng.uniform(0.02, 0.5))])


def faded(audio: Audio) -> Audio:
    edge = np.minimum(np.arange(len(audio)) / 80, 1).astype(np.float32)
    faded: Audio = audio * edge * edge[::-1]
    return faded


def random_pitch(rng: Generator) -> float:
    child = rng.random() < 0.12
    return rng.uniform(1.12, 1.32) if child else rng.uniform(0.87, 1.13)


def _said(chosen: Iterable[Clip]) -> str:
    return " ".join(clip.ipa for clip in chosen)


def by_voice(every: Iterable[Clip]) -> dict[str, list[list[Clip]]]:
    sources: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in every:
        sources[clip.source][clip.voice].append(clip)
    return {source: list(voices.values()) for source, voices in sources.items()}
