"""The access rule: the right PIN, and the right voice, and fresh audio.

It is pure. Calls, the API, scripts, replays, `score` and `evaluate` all end in `decide`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from portero.accounts.call_accounts import Penalty
from portero.accounts.record import Details
from portero.engines.speaker.verifier import Claim
from portero.engines.speaker.voiceprint import SpeakerStats, pooled

PIN_NOT_ASKED = math.inf
"""The utterance score of a PIN that was keyed, or a code, or where only voices are compared."""

# Log-likelihood ratios, in nats.
LEAST_FOR_DIGITS = 1.5
"""What the random digits must reach alone, so that a recorded PIN cannot make up for them."""
_OTHER_TOGETHER, _OTHER_ALONE = -3.0, -4.5
_CONFIDENT = 2.0  # above the threshold


class Reason(StrEnum):
    """Why an attempt was not granted. docs/reasons.md explains each."""

    NO_ACCOUNT = auto()
    NOT_ENROLLED = auto()
    LOCKED = auto()
    SUSPENDED = auto()
    WATCHLISTED = auto()
    VERIFIER_MISSING = auto()
    ACCOUNT_CHANGED = auto()
    EXPIRED = auto()
    ABANDONED = auto()
    WRONG_PIN = auto()
    WRONG_VOICE = auto()
    VOICE_IN_DOUBT = auto()
    REUSED_AUDIO = "replay"


class Voice(Enum):
    OWNER = auto()
    IN_DOUBT = auto()
    OTHER = auto()


@dataclass(frozen=True)
class VoiceScores:
    together: float
    """Of everything said in the attempt."""
    answers: float | None
    """Of the random digits."""
    weakest: float
    """Of the utterance that is least like the owner."""
    threshold: float

    @property
    def voice(self) -> Voice:
        if not (self.together >= _OTHER_TOGETHER and self.weakest >= _OTHER_ALONE):
            return Voice.OTHER
        digits_pass = self.answers is None or self.answers >= LEAST_FOR_DIGITS
        return Voice.OWNER if digits_pass and self.together >= self.threshold else Voice.IN_DOUBT

    @property
    def is_likely_another(self) -> bool:
        return self.voice is Voice.OTHER or self.together < 0

    @property
    def is_clearly_another(self) -> bool:
        """Over the whole attempt, and not by one odd utterance."""
        return self.together < _OTHER_TOGETHER

    @property
    def is_confident(self) -> bool:
        """Sure enough for the voiceprint to learn from."""
        return (
            self.answers is not None
            and min(self.together - _CONFIDENT, self.answers) >= self.threshold
        )

    def details(self) -> Details:
        scores = {"llr": self.together, "digits_llr": self.answers, "threshold": self.threshold}
        return {name: score and round(max(score, -99), 2) for name, score in scores.items()}


@dataclass(frozen=True)
class Verdict:
    reasons: tuple[Reason, ...]
    """Empty for a grant."""
    penalty: Penalty
    """What it costs the account, if the attempt ends here without a grant."""
    utterance_score: float | None
    scores: VoiceScores | None

    @property
    def granted(self) -> bool:
        return not self.reasons

    def details(self) -> Details:
        details = self.scores.details() if self.scores else {}
        if self.scores:
            score = None if self.utterance_score == PIN_NOT_ASKED else self.utterance_score
            details["pin_score"] = score and round(score, 2)
        return details | {"reason": " ".join(self.reasons)}


def score_voice(
    claim: Claim, pin: SpeakerStats | None, answers: Sequence[SpeakerStats], rate: float
) -> VoiceScores:
    """The speaker's scores for an attempt, at a false-accept rate."""
    said = [pin, *answers] if pin else answers
    each = [claim.llr(stats) for stats in said]
    return VoiceScores(
        claim.llr(pooled(said)) if len(said) > 1 else each[0],
        claim.llr(pooled(answers)) if len(answers) > 1 else each[-1] if answers else None,
        min(each),
        claim.threshold(rate),
    )


def decide(
    utterance_score: float | None,
    scores: VoiceScores | None,
    *,
    fresh: bool,
    obstacles: Sequence[Reason] = (),
    lenient: bool = False,
) -> Verdict:
    """The utterance score is None if no reading was the PIN, and `scores` if none can be had.

    `obstacles` are what the account or the call has against a grant, whatever was said. A `lenient`
    verdict is for an owner with an operator's code, whose voice need only not be another's.
    """
    if scores is None:
        penalty = Penalty.FAILURE if utterance_score == PIN_NOT_ASKED else Penalty.NONE
        return Verdict(tuple(obstacles) or (Reason.VERIFIER_MISSING,), penalty, None, None)
    failed = {
        Reason.WRONG_PIN: utterance_score is None,
        Reason.WRONG_VOICE: scores.is_likely_another if lenient else scores.voice is Voice.OTHER,
        Reason.VOICE_IN_DOUBT: not lenient and scores.voice is Voice.IN_DOUBT,
        Reason.REUSED_AUDIO: not fresh,
    }
    reasons = (*obstacles, *filter(failed.__getitem__, failed))
    return Verdict(
        reasons, _penalty(utterance_score is not None, scores, fresh), utterance_score, scores
    )


def _penalty(right_pin: bool, scores: VoiceScores, fresh: bool) -> Penalty:
    """An attempt counts against the account only if an attacker could learn from its denial.

    With the wrong PIN and a voice that fails, it tells nothing about either.
    """
    if fresh and scores.voice is Voice.OWNER:
        return Penalty.FAILURE
    if not right_pin:
        return Penalty.NONE
    return Penalty.DOUBT if fresh and not scores.is_likely_another else Penalty.ALERT
