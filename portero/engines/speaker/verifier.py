"""The speaker verifiers together: samples, voiceprints, and one scored against the other."""

import functools
import logging
import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from portero.codecs.audio import Audio, Decibels, at_level, duration
from portero.codecs.catalogue import codec
from portero.codecs.channel import USUAL_LEVEL, Channel
from portero.engines import hub
from portero.engines.activity import Speech, speech_in
from portero.engines.speaker import calibration, campp
from portero.engines.speaker.calibration import Calibration, Cues, Fusion
from portero.engines.speaker.gmm import Gmm
from portero.engines.speaker.gmm_verifier import GmmVerifier
from portero.engines.speaker.neighbours import (
    CohortModels,
    Models,
    Neighbourhood,
    Neighbours,
    SiteCohort,
)
from portero.engines.speaker.voiceprint import LEAST_SPEECH, SpeakerStats, Voiceprint
from portero.engines.spectra import Floats
from portero.errors import PorteroError

log = logging.getLogger(__name__)

# Tuned on the tuning speakers.
_ROUGH_SHARE = 0.4  # of a voiceprint
_ROUGH_SNR: Decibels = 14


class Verifier(Protocol):
    def measure(self, speech: Speech) -> Floats:
        """A summary, which is what a voiceprint keeps. Summaries can be added."""

    def model(self, summary: Floats) -> Floats:
        """A vector. Models can be averaged, and compared by their cosine."""

    def score(self, owner: Floats, neighbours: Floats, summary: Floats) -> float:
        """How much more the speech is like one model than the other."""


class SpeakerVerifier:
    def __init__(
        self, verifiers: Mapping[str, Verifier], calibration: Calibration, cohort: list[Voiceprint]
    ) -> None:
        self.verifiers, self.calibration, self._shipped = verifiers, calibration, cohort

    @classmethod
    def load(cls, calibration: Path | None = None, *, neural: bool = True) -> Self:
        weights = np.load(hub.WEIGHTS / "voices.npz")
        background = Gmm(weights["weights"], weights["means"], weights["variances"])
        verifiers: dict[str, Verifier] = {"gmm": GmmVerifier(background)}
        if model := _neural_model() if neural else None:
            network = campp.Network(model)
            verifiers["campp"] = campp.NeuralVerifier(
                network, weights["centre"], weights["whitening"]
            )
        summaries = {name: weights[f"cohort_{name}"].astype(np.float32) for name in verifiers}
        cohort = [
            Voiceprint(9, 30, {name: each[index] for name, each in summaries.items()})
            for index in range(len(summaries["gmm"]))
        ]
        return cls(verifiers, Calibration.load(calibration), cohort)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self.verifiers))

    def only(self, name: str) -> "SpeakerVerifier":
        cohort = [replace(each, enrolled={name: each.enrolled[name]}) for each in self._shipped]
        return SpeakerVerifier({name: self.verifiers[name]}, self.calibration, cohort)

    def sample(self, audio: Audio) -> SpeakerStats:
        speech = speech_in(audio)
        seconds, found = duration(speech.alone), {}
        if seconds >= LEAST_SPEECH:
            found = {name: verifier.measure(speech) for name, verifier in self.verifiers.items()}
        finite = all(np.isfinite(each).all() for each in found.values())
        return SpeakerStats(seconds, speech.snr, found if finite else {})

    def for_enrolment(self, audio: Audio, sample: SpeakerStats) -> SpeakerStats:
        """With a copy that has been through a bad line, as some of the owner's calls will."""
        line = Channel((codec("gsm"),), _babble(), _ROUGH_SNR, seed=zlib.crc32(audio.tobytes()))
        rough = self.sample(line.through(at_level(audio, USUAL_LEVEL)))
        return replace(sample, rough=rough.summaries)

    def enrol(self, sample: SpeakerStats) -> Voiceprint:
        if not sample.summaries:
            raise PorteroError("there is no speech to enrol")
        summaries = {name: sample.summaries[name] for name in self.verifiers}
        for name in summaries.keys() & sample.rough.keys():
            plain, rough = summaries[name], sample.rough[name]
            summaries[name] = (1 - _ROUGH_SHARE) * plain + _ROUGH_SHARE * rough
        return Voiceprint(sample.seconds, sample.snr, summaries)

    def can_check(self, voiceprint: Voiceprint) -> bool:
        return voiceprint.enrolled.keys() <= self.verifiers.keys()

    def models(self, voiceprint: Voiceprint) -> dict[str, Floats]:
        names = sorted(voiceprint.enrolled.keys() & self.verifiers.keys())
        return {name: self.verifiers[name].model(voiceprint.summary(name)) for name in names}

    def cohort(self, members: Mapping[str, Models]) -> SiteCohort:
        return SiteCohort(CohortModels(members), self._shipped_cohort)

    def stranger(self, index: int) -> Voiceprint:
        """One of the shipped cohort."""
        return self._shipped[index]

    def claim(
        self, voiceprint: Voiceprint, site: Neighbourhood | None = None, account: str = ""
    ) -> "Claim":
        assert self.can_check(voiceprint)
        models = self.models(voiceprint)
        return Claim(self, voiceprint, models, (site or self.cohort({})).near(models, account))

    @functools.cached_property
    def _shipped_cohort(self) -> CohortModels:
        return CohortModels(
            {str(index): self.models(each) for index, each in enumerate(self._shipped)}
        )


@dataclass(frozen=True)
class Claim:
    """That a voice is the one in a voiceprint."""

    verifier: SpeakerVerifier
    voiceprint: Voiceprint
    models: Models
    neighbours: Neighbours

    def llr(self, sample: SpeakerStats) -> float:
        """Minus infinity for anything that cannot be scored."""
        if not sample.summaries:
            return -math.inf
        llr = self._fusion.llr(self.cues(sample))
        return llr if math.isfinite(llr) else -math.inf

    def threshold(self, false_accept_rate: float) -> float:
        return self._fusion.threshold(false_accept_rate, self.neighbours.trust)

    def cues(self, sample: SpeakerStats) -> Cues:
        enrolment = (self.voiceprint.seconds, self.voiceprint.snr)
        cues = calibration.conditions(
            (sample.seconds, sample.snr), enrolment, self.neighbours.trust
        )
        for name, model in self.models.items():
            score = self.verifier.verifiers[name].score
            cues[name] = score(model, self.neighbours.means[name], sample.summaries[name])
        return cues

    @property
    def _fusion(self) -> Fusion:
        return self.verifier.calibration.of(self.models)


@functools.cache
def _babble() -> Audio:
    return np.asarray(np.load(hub.WEIGHTS / "voices.npz")["babble"], np.float32)


def _neural_model() -> Path | None:
    campp.MODEL.find()  # a folder that is wrongly named is refused, and not passed over
    try:
        return campp.MODEL.fetch()
    except PorteroError as error:
        log.warning(
            "%s. Going on with the built-in verifier alone, which asks callers more.", error
        )
        return None
