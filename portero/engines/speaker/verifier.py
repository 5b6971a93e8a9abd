"""Speech is measured, takes become a voiceprint, and a claim scores speech against one."""

import functools
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from portero.codecs.audio import Audio, Decibels, duration
from portero.engines import hub
from portero.engines.activity import Speech, speech_in
from portero.engines.speaker import calibration, campp, copies
from portero.engines.speaker.calibration import SeedFile
from portero.engines.speaker.gmm import Gmm
from portero.engines.speaker.gmm_verifier import GmmVerifier
from portero.engines.speaker.scoring import (
    USUAL_ENROLMENT,
    USUAL_TEST,
    SpeakerModel,
    Verifier,
    length_gain,
    score_of,
)
from portero.engines.speaker.site import Member, Site, rise_for
from portero.engines.speaker.threshold import Backend, Normalisation
from portero.engines.speaker.voiceprint import (
    LEAST_SPEECH,
    Occasion,
    SpeakerStats,
    Voiceprint,
    pooled,
)
from portero.engines.spectra import Floats, unit
from portero.errors import PorteroError

log = logging.getLogger(__name__)

# Chosen on all the corpora of training/populations.py together.
_QUIET: Decibels = 30
_MUCH_NOISIER: Decibels = 12
_NOISE_GAIN = 0.025  # of a cosine: the best impostors lose this much in speech so much noisier


class SpeakerVerifier:
    def __init__(self, backends: Mapping[str, Backend]) -> None:
        """The best verifier comes first. An account is checked by the best that it has."""
        self.backends = backends
        self._no_site = self.site({})

    @classmethod
    def load(cls, seed_file: Path | None = None, *, neural: bool = True) -> Self:
        weights = np.load(hub.WEIGHTS / "voices.npz")
        seeds = SeedFile.load(seed_file).seeds if seed_file else {}
        verifiers: dict[str, Verifier] = {}
        if model := _neural_model() if neural else None:
            verifiers["campp"] = campp.NeuralVerifier(campp.Network(model))
        verifiers["gmm"] = GmmVerifier(
            Gmm(weights["weights"], weights["means"], weights["variances"])
        )
        backends, calibrations = {}, calibration.shipped()
        for name, verifier in verifiers.items():
            if (seed := seeds.get(name)) and seed.model != verifier.model:
                raise PorteroError(
                    f"{seed_file}: was made with other models; run `portero calibrate` again"
                )
            voices = [
                verifier.vector(each) for each in weights[f"cohort_{name}"].astype(np.float32)
            ]
            backends[name] = Backend(verifier, calibrations[name], np.array(voices), seed)
        return cls(backends)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.backends)

    def only(self, name: str) -> "SpeakerVerifier":
        return SpeakerVerifier({name: self.backends[name]})

    def measure(self, audio: Audio, *, best_only: bool = False) -> SpeakerStats:
        speech = speech_in(audio)
        seconds, found = duration(speech.alone), {}
        if seconds >= LEAST_SPEECH:
            names = self.names[:1] if best_only else self.names
            found = {name: self.backends[name].verifier.measure(speech) for name in names}
        finite = all(np.isfinite(each).all() for each in found.values())
        return SpeakerStats(seconds, speech.snr, found if finite else {})

    def for_enrolment(self, audio: Audio, stats: SpeakerStats) -> SpeakerStats:
        """With what a voiceprint needs of the take's copies."""
        if not stats.summaries:
            return stats
        through = functools.cache(lambda line: speech_in(copies.through(line, audio)))
        blended, altered = {}, {}
        for name, backend in self.backends.items():
            plain, shares = stats.summaries[name], backend.verifier.lines
            if rows := _summaries(backend.verifier, [through(line) for line in shares]):
                changes = np.array(list(shares.values()), np.float32)
                blended[name] = plain + np.tensordot(changes, np.array(rows) - plain, 1)
            if len(set(backend.calibration.prior)) > 1 and (
                rows := _summaries(backend.verifier, [*map(speech_in, copies.altered(audio))])
            ):
                altered[name] = np.array(rows)
        return replace(stats, blended=blended, copies=altered)

    def enrol(self, *takes: SpeakerStats) -> Voiceprint:
        whole, rows = pooled(takes), {}
        if not (names := [name for name in self.names if name in whole.summaries]):
            raise PorteroError("there is no speech to enrol")
        for name in names:
            rows[name] = np.array([(t.summaries | t.blended)[name] for t in takes if t.summaries])
            if not self.backends[name].verifier.keeps_takes:
                rows[name] = rows[name].sum(axis=0, keepdims=True)
        return Voiceprint(
            {name: self.backends[name].verifier.model for name in names},
            (Occasion(whole.seconds, whole.snr, rows),),
            {name: whole.copies[name] for name in names if name in whole.copies},
        )

    def can_check(self, voiceprint: Voiceprint) -> bool:
        """A weaker verifier never stands in for one that is missing."""
        return len(self._readable(voiceprint)) == len(voiceprint.models)

    def member(self, voiceprint: Voiceprint, language: str = "") -> Member:
        models = [
            self._model(replace(voiceprint, occasions=(first,), learnt={}), name)
            for name in self._readable(voiceprint)
            for first in voiceprint.occasions_of(name)[:1]
        ]
        return Member(language, models)

    def site(
        self, members: Mapping[str, Member], recorded: Mapping[str, Normalisation] | None = None
    ) -> Site:
        readable = {account: member for account, member in members.items() if member.models}
        return Site(self.backends, readable, recorded or {})

    def claim(
        self,
        voiceprint: Voiceprint,
        site: Site | None = None,
        account: str = "",
        language: str = "",
    ) -> "Claim":
        assert self.can_check(voiceprint)
        model = self._model(voiceprint, self._readable(voiceprint)[0])
        normalisation = (site or self._no_site).normalisation(model, account, language)
        direction = unit(model.vector - normalisation.background)
        return Claim(self.backends[model.verifier], model, normalisation, direction)

    def _readable(self, voiceprint: Voiceprint) -> list[str]:
        ours = {name: each.verifier.model for name, each in self.backends.items()}
        return [name for name, model in ours.items() if voiceprint.models.get(name) == model]

    def _model(self, voiceprint: Voiceprint, name: str) -> SpeakerModel:
        vector_of, occasions = self.backends[name].verifier.vector, voiceprint.occasions_of(name)
        words = None
        if name in voiceprint.copies:
            altered = np.array([vector_of(each) for each in voiceprint.copies[name]])
            words = copies.share_of_words(vector_of(occasions[0].takes[name].sum(axis=0)), altered)
        seconds, snr = sum(each.seconds for each in occasions), min(each.snr for each in occasions)
        return SpeakerModel(name, seconds, snr, vector_of(voiceprint.summary(name)), words)


@dataclass(frozen=True)
class Claim:
    """That a voice is the one in a voiceprint."""

    backend: Backend
    model: SpeakerModel
    normalisation: Normalisation
    direction: Floats = field(repr=False)

    def score(self, stats: SpeakerStats) -> float:
        """Minus infinity for anything that cannot be scored."""
        if (summary := stats.summaries.get(self.model.verifier)) is None:
            return -math.inf
        score = float(self.scores(self.backend.verifier.vector(summary), stats.seconds, stats.snr))
        return score if math.isfinite(score) else -math.inf

    def scores(self, vectors: Floats, seconds: ArrayLike, snr: ArrayLike) -> Floats:
        """Of one utterance or of many, allowing for length and noise."""
        half = self.backend.calibration.half_length
        # Long speech raises impostors' scores too. Short speech gets no help, as it varies more.
        gain = np.minimum(length_gain(seconds, USUAL_TEST, half), 1)
        gain *= np.minimum(length_gain(self.model.seconds, USUAL_ENROLMENT, half), 1)
        noisier = (min(self.model.snr, _QUIET) - np.asarray(snr)) / _MUCH_NOISIER
        return score_of(vectors @ self.direction * gain * (1 + _NOISE_GAIN * noisier.clip(0, 1)))

    def llr(self, stats: SpeakerStats) -> float:
        """The score as a log-likelihood ratio, in nats."""
        return self._in_nats(self.score(stats))

    def threshold(self, false_accept_rate: float) -> float:
        """In nats."""
        rise = rise_for(false_accept_rate, self.backend.calibration)
        return self._in_nats(self.normalisation.threshold + rise)

    def _in_nats(self, score: float) -> float:
        own = self.backend.calibration
        return own.llr_at_threshold + own.llr_slope * (score - self.normalisation.expected)


def _summaries(verifier: Verifier, speeches: list[Speech]) -> list[Floats]:
    """None at all, if any is too short to measure."""
    if any(duration(each.alone) < LEAST_SPEECH for each in speeches):
        return []
    return [verifier.measure(each) for each in speeches]


def _neural_model() -> Path | None:
    campp.MODEL.find()  # a folder that is wrongly named is refused, and not passed over
    try:
        return campp.MODEL.fetch()
    except PorteroError as error:
        log.warning(
            "%s. Going on with the built-in verifier alone, which refuses more owners.", error
        )
        return None
