"""All that a conversation asks of the speaker verifier."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from portero.accounts.account import Enrolment
from portero.auth.evidence import Evidence
from portero.auth.fusion import LEAST_FOR_DIGITS, VoiceScores, score_voice
from portero.auth.services import Services
from portero.engines.speaker.site import key_of
from portero.engines.speaker.verifier import Claim
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled

log = logging.getLogger(__name__)

_UNLIKE = -2.0  # nats: below this, a take is asked for again
_ALIKE = 0.7  # of the lowest threshold: two short takes score less than a voiceprint and a call


class VoiceCheck:
    def __init__(self, services: Services) -> None:
        self._verifier, self._cohort = services.verifier, services.cohort
        self._settings = services.settings.decision
        self.cohort_used: dict[str, bytes] = {}
        """What each account's scores needed of the site's cohort. A recording keeps it."""

    def stats_of(self, evidence: Evidence, enrolment: Enrolment | None) -> SpeakerStats:
        """By a verifier that the voiceprint has."""
        if enrolment and evidence.stats_by_all:
            models = Voiceprint.load(enrolment.voiceprint).models
            if models.keys().isdisjoint(evidence.stats.summaries):
                return evidence.stats_by_all()
        return evidence.stats

    def score(
        self,
        account: str,
        enrolment: Enrolment,
        pin: SpeakerStats | None,
        answers: Sequence[SpeakerStats],
    ) -> VoiceScores | None:
        """None if the voiceprint needs a verifier that this host lacks."""
        voiceprint = Voiceprint.load(enrolment.voiceprint)
        if not self._verifier.can_check(voiceprint):
            log.error(
                "account %s needs the models %s, and this host lacks one; see `portero doctor`",
                account,
                ", ".join(voiceprint.models.values()),
            )
            return None
        return self._score(self._claim(voiceprint, account, enrolment.language), pin, answers)

    def after_grant(
        self,
        account: str,
        enrolment: Enrolment,
        pin: SpeakerStats | None,
        answers: Sequence[SpeakerStats],
    ) -> bytes:
        """To bound drift, a voiceprint learns only what its enrolment alone is sure of.

        If this host has a verifier that the voiceprint lacks, the attempt enrols it with that.
        """
        stored, said = enrolment.voiceprint, [pin, *answers] if pin else answers
        voiceprint = Voiceprint.load(stored)
        enrolled = self._claim(replace(voiceprint, learnt={}), account, enrolment.language)
        if not (self._settings.learning and self._score(enrolled, pin, answers).is_confident):
            return stored
        measured = pooled(said).summaries.keys() & set(self._verifier.names)
        if measured > voiceprint.models.keys():
            return self.with_occasion(stored, said)
        return voiceprint.learning(pooled(said)).dump()

    def with_occasion(self, stored: bytes, takes: Sequence[SpeakerStats]) -> bytes:
        return Voiceprint.load(stored).with_occasion_of(self._verifier.enrol(*takes)).dump()

    def enrol(self, takes: Sequence[SpeakerStats]) -> bytes:
        return self._verifier.enrol(*takes).dump()

    def is_like_earlier(self, take: SpeakerStats, earlier: Sequence[SpeakerStats]) -> bool:
        if not earlier:
            return bool(take.summaries)
        claim = self._verifier.claim(self._verifier.enrol(*earlier))
        return claim.score(take) >= _ALIKE * claim.backend.calibration.floor

    def is_like_owner(self, account: str, enrolment: Enrolment, take: SpeakerStats) -> bool:
        return self._owner(account, enrolment).llr(take) >= _UNLIKE

    def may_change_pin(
        self, account: str, enrolment: Enrolment, takes: Sequence[SpeakerStats]
    ) -> bool:
        """Whether the new PIN was said by the caller who was just verified."""
        return self._owner(account, enrolment).llr(pooled(takes)) >= LEAST_FOR_DIGITS

    def compare(self, first: SpeakerStats, second: SpeakerStats) -> VoiceScores:
        """As if the first had enrolled at this site, and the second had called."""
        claim = self._claim(self._verifier.enrol(first), "", self._cohort.sample.site.language)
        return self._score(claim, second, [])

    def _score(
        self, claim: Claim, pin: SpeakerStats | None, answers: Sequence[SpeakerStats]
    ) -> VoiceScores:
        return score_voice(claim, pin, answers, self._settings.false_accept_rate)

    def _owner(self, account: str, enrolment: Enrolment) -> Claim:
        return self._claim(Voiceprint.load(enrolment.voiceprint), account, enrolment.language)

    def _claim(self, voiceprint: Voiceprint, account: str, language: str) -> Claim:
        claim = self._verifier.claim(voiceprint, self._cohort.sample.site, account, language)
        self.cohort_used.setdefault(key_of(account, claim.model), claim.normalisation.dump())
        return claim
