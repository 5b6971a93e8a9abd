"""Trials: a speaker's test against their own voiceprint, or another's of their sex."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from portero.codecs.audio import Audio
from portero.engines.speaker.verifier import Claim, SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled
from portero.evaluation.speakers import Speaker

Condition = Callable[[Audio], Audio]

_FOLDS = 4


@dataclass(frozen=True)
class Caller:
    """A speaker, as the verifiers measured them."""

    speaker: Speaker
    enrolment: Sequence[SpeakerStats]
    tests: Sequence[SpeakerStats]


@dataclass(frozen=True)
class Pairing:
    owner: Caller
    caller: Caller
    claim: Claim

    @property
    def genuine(self) -> bool:
        return self.owner is self.caller

    @property
    def names(self) -> tuple[str, str]:
        return self.owner.speaker.name, self.caller.speaker.name


def measured(
    verifier: SpeakerVerifier, takes: Sequence[Audio], condition: Condition
) -> list[SpeakerStats]:
    return [sample for take in takes if (sample := verifier.sample(condition(take))).summaries]


def enrolled(
    verifier: SpeakerVerifier, takes: Sequence[Audio], condition: Condition
) -> list[SpeakerStats]:
    samples = ((audio, verifier.sample(audio)) for audio in map(condition, takes))
    return [verifier.for_enrolment(audio, sample) for audio, sample in samples if sample.summaries]


def pairings(
    verifier: SpeakerVerifier,
    callers: Sequence[Caller],
    site: int,
    more: Sequence[Voiceprint] = (),
    impostors: int = 40,
    seed: int = 0,
) -> Iterator[Pairing]:
    """Each owner with themselves and with impostors, at a site of so many other accounts.

    An impostor never has an account at the site: their own voiceprint would give them away.
    `more` are further accounts, of people who do not call.
    """
    rng = np.random.default_rng(seed)
    callers = [caller for caller in callers if caller.enrolment]
    voiceprints = [verifier.enrol(pooled(caller.enrolment)) for caller in callers]
    models = [verifier.models(voiceprint) for voiceprint in voiceprints]
    further = {f"more {n}": verifier.models(each) for n, each in enumerate(more)}
    for index, owner in enumerate(callers):
        others = rng.permutation(np.delete(np.arange(len(callers)), index)).tolist()
        alike = [other for other in others if callers[other].speaker.sex == owner.speaker.sex]
        folds = _FOLDS if site else 1
        for fold in range(folds):
            outsiders = alike[:impostors][fold::folds]
            members = [other for other in others if other not in outsiders][::-1][:site]
            cohort = verifier.cohort({str(member): models[member] for member in members} | further)
            claim = verifier.claim(voiceprints[index], cohort)
            for caller in outsiders if fold else [index, *outsiders]:
                yield Pairing(owner, callers[caller], claim)
