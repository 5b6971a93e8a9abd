"""A voice as the verifiers measure it in a call, and as it is kept. Arrays go by verifier."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from portero.codecs.audio import Decibels, Seconds
from portero.engines.spectra import Floats

LEAST_SPEECH: Seconds = 0.25
MOST_OCCASIONS = 4
_FORMAT_1_MODELS = {"campp": "campp-aa3cfc16+adapter-43255069", "gmm": "gmm-1"}
"""Format 1 did not name its models. Only these were released with it."""

Summaries = dict[str, Floats]


@dataclass(frozen=True)
class SpeakerStats:
    seconds: Seconds
    snr: Decibels
    summaries: Summaries = field(repr=False)
    """Empty if there was too little speech, or anything in it was not a number."""
    blended: Summaries = field(default_factory=dict, repr=False)
    """For an enrolment: the same, mixed with those of its copies through other lines."""
    copies: Summaries = field(default_factory=dict, repr=False)
    """For an enrolment: a row for each of its `altered` copies, where the prior goes by them."""

    def dump(self) -> bytes:
        arrays = _flat(summaries=self.summaries, blended=self.blended, copies=self.copies)
        return safetensors.numpy.save(arrays | {"quality": np.array([self.seconds, self.snr])})

    @classmethod
    def load(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        seconds, snr = arrays.pop("quality").tolist()
        return cls(seconds, snr, **{"summaries": {}} | _nested(arrays))


def pooled(utterances: Iterable[SpeakerStats]) -> SpeakerStats:
    """As if they had been one utterance."""
    usable = [each for each in utterances if each.summaries]
    if not usable:
        return SpeakerStats(0, 0, {})
    seconds = sum(each.seconds for each in usable)
    return SpeakerStats(
        seconds,
        sum(min(each.snr, 35) * each.seconds for each in usable) / seconds,
        _added([each.summaries for each in usable]),
        _added([each.blended for each in usable if each.blended]),
        _added([each.copies for each in usable if each.copies]),
    )


def _added(parts: list[Summaries]) -> Summaries:
    """An attempt may go on at a host with other verifiers, so only those in every part count."""
    names = [name for name in next(iter(parts), {}) if all(name in part for part in parts)]
    return {name: np.sum([part[name] for part in parts], 0) for name in names}


@dataclass(frozen=True)
class Occasion:
    """What the owner said in one call: the enrolment, or one that was added to it."""

    seconds: Seconds
    snr: Decibels
    takes: Summaries = field(repr=False)
    """A row for each take. Format 1, and a verifier with large summaries, have one row for all."""


@dataclass(frozen=True)
class Voiceprint:
    models: dict[str, str]
    """For each verifier, the weights that made its summaries. Others could not read them."""
    occasions: tuple[Occasion, ...]
    """The enrolment comes first, and never changes."""
    copies: Summaries = field(default_factory=dict, repr=False)
    """Of the enrolment, as in `SpeakerStats`. Format 1 has none."""
    learnt: Summaries = field(default_factory=dict, repr=False)
    """Of later grants. It never outweighs the enrolment."""

    def occasions_of(self, verifier: str) -> list[Occasion]:
        return [each for each in self.occasions if verifier in each.takes]

    def summary(self, verifier: str) -> Floats:
        """All occasions blended. That refuses fewer owners than the best of each one's score."""
        takes = np.concatenate([each.takes[verifier] for each in self.occasions_of(verifier)])
        summary: Floats = takes.sum(axis=0) + self.learnt.get(verifier, np.float32(0))
        return summary

    def with_occasion_of(self, other: "Voiceprint") -> Self:
        """When it is full, the oldest of the added occasions makes room."""
        first, *added = (*self.occasions, *other.occasions)
        kept = (first, *added[1 - MOST_OCCASIONS :])
        gained = {name: each for name, each in other.copies.items() if name not in self.models}
        models, copies = self.models | other.models, self.copies | gained
        return replace(self, models=models, occasions=kept, copies=copies)

    def learning(self, stats: SpeakerStats) -> Self:
        """A running mean, in which each new grant counts for a third."""
        weight = np.float32(min(self.occasions[0].seconds / stats.seconds, 2) / 3)
        learnt = {
            name: self.learnt.get(name, np.float32(0)) * np.float32(2 / 3)
            + stats.summaries[name] * weight
            for name in self.models.keys() & stats.summaries.keys()
        }
        return replace(self, learnt=learnt)

    def dump(self) -> bytes:
        """As safetensors, with summaries at half precision."""
        takes = {f"occasion{n}": each.takes for n, each in enumerate(self.occasions)}
        summaries = _flat(copies=self.copies, learnt=self.learnt, **takes)
        arrays: dict[str, NDArray[Any]] = {
            key: each.astype(np.float16) for key, each in summaries.items()
        }
        for name, model in self.models.items():
            arrays[f"model/{name}"] = np.frombuffer(model.encode(), np.uint8)
        arrays["quality"] = np.array([[each.seconds, each.snr] for each in self.occasions])
        return safetensors.numpy.save(arrays)

    @classmethod
    def load(cls, data: bytes) -> Self:
        arrays = safetensors.numpy.load(data)
        quality = arrays.pop("quality").reshape(-1, 2).tolist()
        models = {name: each.tobytes().decode() for name, each in _nested(arrays)["model"].items()}
        parts = _nested({key: each.astype(np.float32) for key, each in arrays.items()})
        if format_1 := parts["enrolled"]:
            models = {name: _FORMAT_1_MODELS[name] for name in format_1}
            parts["occasion0"] = {name: summary[None] for name, summary in format_1.items()}
        occasions = tuple(
            Occasion(seconds, snr, parts[f"occasion{n}"])
            for n, (seconds, snr) in enumerate(quality)
        )
        return cls(models, occasions, parts["copies"], parts["learnt"])


def _flat(**parts: Summaries) -> dict[str, NDArray[Any]]:
    return {f"{part}/{name}": each for part, own in parts.items() for name, each in own.items()}


def _nested(arrays: dict[str, Floats]) -> defaultdict[str, Summaries]:
    parts = defaultdict[str, Summaries](dict)
    for key, array in arrays.items():
        part, _, name = key.partition("/")
        parts[part][name] = array
    return parts
