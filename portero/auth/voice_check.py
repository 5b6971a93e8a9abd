"""All that a conversation asks of the speaker verifier. Voiceprints come and go as stored bytes."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from portero.auth.fusion import LEAST_FOR_DIGITS, VoiceScores, score_voice
from portero.auth.services import Services
from portero.engines.speaker.verifier import Claim
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled

log = logging.getLogger(__name__)

_UNLIKE = -2.0  # nats, set on the tuning speakers: below this, a take is asked for again


class VoiceCheck:
    def __init__(self, services: Services) -> None:
        self._verifier, self._cohort = services.verifier, services.cohort
        self._settings = services.settings.decision
        self.cohort_used: dict[str, bytes] = {}
        """What each account's scores needed of the site's cohort. A recording keeps it."""

    def score(
        self, account: str, stored: bytes, pin: SpeakerStats | None, answers: Sequence[SpeakerStats]
    ) -> VoiceScores | None:
        """None if the voiceprint needs a verifier that this host lacks."""
        voiceprint = Voiceprint.load(stored)
        if not self._verifier.can_check(voiceprint):
            log.error("account %s enrolled with CAM++, which is missing here", account)
            return None
        return self._score(account, voiceprint, pin, answers)

    def after_grant(
        self, account: str, stored: bytes, pin: SpeakerStats | None, answers: Sequence[SpeakerStats]
    ) -> bytes:
        """To bound drift, a voiceprint learns only what its enrolment alone is sure of."""
        voiceprint = Voiceprint.load(stored)
        enrolled = replace(voiceprint, learnt={})
        if self._settings.learning and self._score(account, enrolled, pin, answers).is_confident:
            return voiceprint.learning(pooled([pin, *answers] if pin else answers)).dump()
        return stored

    def with_occasion(self, stored: bytes, takes: Sequence[SpeakerStats]) -> bytes:
        return Voiceprint.load(stored).learning(pooled(takes)).dump()

    def enrol(self, takes: Sequence[SpeakerStats]) -> bytes:
        return self._verifier.enrol(pooled(takes)).dump()

    def is_like_earlier(self, take: SpeakerStats, earlier: Sequence[SpeakerStats]) -> bool:
        if not earlier:
            return bool(take.summaries)
        return self._verifier.claim(self._verifier.enrol(pooled(earlier))).llr(take) >= _UNLIKE

    def is_like_owner(self, account: str, stored: bytes, take: SpeakerStats) -> bool:
        return self._claim(account, Voiceprint.load(stored)).llr(take) >= _UNLIKE

    def may_change_pin(self, account: str, stored: bytes, takes: Sequence[SpeakerStats]) -> bool:
        """Whether the new PIN was said by the caller who was just verified."""
        return self._claim(account, Voiceprint.load(stored)).llr(pooled(takes)) >= LEAST_FOR_DIGITS

    def compare(self, first: SpeakerStats, second: SpeakerStats) -> VoiceScores:
        """As if the first had enrolled at this site, and the second had called."""
        return self._score("", self._verifier.enrol(first), second, [])

    def _score(
        self,
        account: str,
        voiceprint: Voiceprint,
        pin: SpeakerStats | None,
        answers: Sequence[SpeakerStats],
    ) -> VoiceScores:
        return score_voice(
            self._claim(account, voiceprint), pin, answers, self._settings.false_accept_rate
        )

    def _claim(self, account: str, voiceprint: Voiceprint) -> Claim:
        claim = self._verifier.claim(voiceprint, self._cohort.sample.cohort, account)
        self.cohort_used[account] = claim.neighbours.dump()
        return claim
