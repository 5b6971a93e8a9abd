"""Accounts' histories out of real takes, and answers that reuse them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import soxr
from numpy.random import Generator

from portero.codecs.audio import RATE, Audio, at_level, silence, trimmed
from portero.codecs.catalogue import codec
from portero.codecs.channel import Channel
from portero.codecs.files import read
from portero.evaluation.manifest import Recording, read_corpus

CORPORA = ("fsdd", "arabic", "mandarin", "an4")
PIN, STRING = 6, 5  # digits


@dataclass(frozen=True)
class Said:
    audio: Audio
    words: Sequence[Audio]
    is_pin: bool = False


def speakers(root: Path, corpus: str, *, tuning: bool) -> Iterator[list[Recording]]:
    """Half of a corpus tunes the check, and the other half measures it."""
    recordings = read_corpus(root / corpus)
    names = sorted({each.speaker for each in recordings})
    chosen = {"lucas", "nicolas", "yweweler"} if corpus == "fsdd" else set(names[::2])
    for name in names:
        if (name in chosen) == tuning:
            yield [each for each in recordings if each.speaker == name]


def talk(root: Path, *, tuning: bool) -> list[Audio]:
    """Other people's speech, for babble."""
    return [read(each.path) for each in read_corpus(root / "strangers")[int(tuning) : 80 : 2]]


def utterances(recordings: Sequence[Recording], rng: Generator) -> list[Said]:
    """All that a speaker recorded, each take once.

    Single words are spliced into repeats of one PIN and strings of five. Connected speech stays as
    it is, and its words are taken to be of equal length.
    """
    # One speaker of the Mandarin corpus has every recording twice.
    recordings = list({read(each.path).tobytes(): each for each in recordings}.values())
    takes = [at_level(trimmed(read(each.path), 35), -26) for each in recordings]
    texts = [each.text or each.digits for each in recordings]
    if any(" " in text for text in texts):
        return [
            Said(
                spliced([take], rng), np.array_split(take, len(text.split())) if each.digits else []
            )
            for take, text, each in zip(takes, texts, recordings, strict=True)
        ]
    unused: dict[str, list[Audio]] = {text: [] for text in texts}
    for index in rng.permutation(len(takes)):
        unused[texts[index]].append(takes[index])
    pin = rng.permutation(sorted(unused))[:PIN]
    repeats = min(len(unused[word]) for word in pin) * 2 // 3
    pins = [[unused[word].pop() for word in pin] for _ in range(repeats)]
    rest = [take for own in unused.values() for take in own]
    order = rng.permutation(len(rest))[: len(rest) // STRING * STRING].reshape(-1, STRING)
    strings = [[rest[index] for index in row] for row in order]
    return [Said(spliced(words, rng), words, len(words) == PIN) for words in pins + strings]


def reordered(history: Sequence[Said], count: int, rng: Generator) -> list[Audio]:
    """Words from anywhere in the history."""
    words = [word for said in history for word in said.words]
    return [words[index] for index in rng.permutation(len(words))[:count]]


def spliced(words: Sequence[Audio], rng: Generator) -> Audio:
    parts = [part for word in words for part in (silence(rng.uniform(0.03, 0.25)), word)]
    return at_level(np.concatenate([*parts, silence(0.2)]), -26)


def through(name: str, audio: Audio) -> Audio:
    return Channel((codec(name),)).through(audio)


def speed(rng: Generator) -> float:
    """Within 5%, and mostly at its ends."""
    return float(rng.choice([0.95, 1.05, rng.uniform(0.95, 1.05)]))


def resampled(audio: Audio, speed: float) -> Audio:
    return np.asarray(soxr.resample(audio, RATE * speed, RATE))


def at_tempo(audio: Audio, speed: float) -> Audio:
    """At the same pitch, by FFmpeg's `atempo`."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(
        sample_rate=RATE, format="flt", layout="mono", time_base=Fraction(1, RATE)
    )
    graph.link_nodes(source, graph.add("atempo", str(speed)), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio[None]), "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    graph.push(frame)
    graph.push(None)
    parts = []
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except EOFError:
            return np.concatenate(parts, dtype=np.float32)
