"""Trials: a speaker's test against their own voiceprint, or another's of their sex."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from portero.codecs.audio import Audio
from portero.engines.speaker.verifier import Claim, SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.evaluation.speakers import Speaker

Condition = Callable[[Audio], Audio]

_FOLDS = 4


@dataclass(frozen=True)
class MeasuredSpeaker:
    """A speaker, as the verifiers measured them."""

    speaker: Speaker
    enrolment: Sequence[SpeakerStats]
    tests: Sequence[SpeakerStats]


@dataclass(frozen=True)
class Pairing:
    owner: MeasuredSpeaker
    caller: MeasuredSpeaker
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
    return [stats for take in takes if (stats := verifier.measure(condition(take))).summaries]


def enrolled(
    verifier: SpeakerVerifier, takes: Sequence[Audio], condition: Condition
) -> list[SpeakerStats]:
    measurements = ((audio, verifier.measure(audio)) for audio in map(condition, takes))
    return [
        verifier.for_enrolment(audio, stats) for audio, stats in measurements if stats.summaries
    ]


def pairings(
    verifier: SpeakerVerifier, callers: Sequence[MeasuredSpeaker], site: int, impostors: int = 40
) -> Iterator[Pairing]:
    """Each owner with themselves and with impostors, at a site of up to so many other accounts.

    Each quarter of the callers in turn are the impostors, at a site of the rest. So no impostor has
    had a part in setting the threshold.
    """
    callers = [caller for caller in callers if caller.enrolment]
    voiceprints = [verifier.enrol(*caller.enrolment) for caller in callers]
    members = list(map(verifier.member, voiceprints))
    order = np.random.default_rng(0).permutation(len(callers)).tolist()
    for fold in range(_FOLDS):
        outsiders = order[fold::_FOLDS]
        accounts = [index for index in order if index not in outsiders][:site]
        own = verifier.site({str(index): members[index] for index in accounts})
        for place, index in enumerate(order):
            owner, claim = callers[index], verifier.claim(voiceprints[index], own, str(index))
            others = (callers[other] for other in np.roll(outsiders, place) if other != index)
            alike = [other for other in others if other.speaker.sex == owner.speaker.sex]
            themselves = [owner] if (place + 1) % _FOLDS == fold else []
            for caller in [*themselves, *alike[: impostors // _FOLDS]]:
                yield Pairing(owner, caller, claim)
