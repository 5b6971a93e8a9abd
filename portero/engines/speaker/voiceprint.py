"""A voice as the verifiers measure it in a call, and as it is kept. Arrays go by verifier."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import safetensors.numpy

from portero.codecs.audio import Decibels, Seconds
from portero.engines.spectra import Floats

LEAST_SPEECH: Seconds = 0.25


@dataclass(frozen=True)
class SpeakerStats:
    seconds: Seconds
    snr: Decibels
    summaries: dict[str, Floats] = field(repr=False)
    """Empty if there was too little speech, or anything in it was not a number."""
    rough: dict[str, Floats] = field(default_factory=dict, repr=False)
    """For an enrolment: the same of a copy that has been through a bad line."""

    def dump(self) -> bytes:
        return _dump(self.seconds, self.snr, summaries=self.summaries, rough=self.rough)

    @classmethod
    def load(cls, data: bytes) -> Self:
        seconds, snr, parts = _load(data)
        return cls(seconds, snr, parts["summaries"], parts["rough"])


def pooled(samples: Iterable[SpeakerStats]) -> SpeakerStats:
    """As if they had been one utterance."""
    usable = [sample for sample in samples if sample.summaries]
    if not usable:
        return SpeakerStats(0, 0, {})
    seconds = sum(sample.seconds for sample in usable)
    return SpeakerStats(
        seconds,
        sum(min(sample.snr, 35) * sample.seconds for sample in usable) / seconds,
        _added([sample.summaries for sample in usable]),
        _added([sample.rough for sample in usable if sample.rough]),
    )


def _added(parts: list[dict[str, Floats]]) -> dict[str, Floats]:
    return {name: np.sum([part[name] for part in parts], 0) for name in next(iter(parts), {})}


@dataclass(frozen=True)
class Voiceprint:
    seconds: Seconds
    snr: Decibels
    enrolled: dict[str, Floats] = field(repr=False)
    """Each verifier's summary of the enrolment. It never changes."""
    learnt: dict[str, Floats] = field(default_factory=dict, repr=False)
    """The same of later grants. It never outweighs the enrolment."""

    def summary(self, verifier: str) -> Floats:
        return self.enrolled[verifier] + self.learnt.get(verifier, np.float32(0))

    def learning(self, sample: SpeakerStats) -> "Voiceprint":
        """A running mean, in which each new occasion counts for a third."""
        weight = np.float32(min(self.seconds / sample.seconds, 2) / 3)
        learnt = {
            name: self.learnt.get(name, np.float32(0)) * np.float32(2 / 3)
            + sample.summaries[name] * weight
            for name in self.enrolled
        }
        return Voiceprint(self.seconds, self.snr, self.enrolled, learnt)

    def dump(self) -> bytes:
        return _dump(self.seconds, self.snr, enrolled=self.enrolled, learnt=self.learnt)

    @classmethod
    def load(cls, data: bytes) -> Self:
        seconds, snr, parts = _load(data)
        return cls(seconds, snr, parts["enrolled"], parts["learnt"])


def _dump(seconds: Seconds, snr: Decibels, **parts: dict[str, Floats]) -> bytes:
    arrays = {f"{part}/{name}": each for part in parts for name, each in parts[part].items()}
    return safetensors.numpy.save(arrays | {"quality": np.array([seconds, snr], np.float32)})


def _load(data: bytes) -> tuple[Seconds, Decibels, dict[str, dict[str, Floats]]]:
    arrays = safetensors.numpy.load(data)
    seconds, snr = arrays.pop("quality").tolist()
    parts: dict[str, dict[str, Floats]] = defaultdict(dict)
    for key, array in arrays.items():
        part, _, name = key.partition("/")
        parts[part][name] = array
    return seconds, snr, parts
