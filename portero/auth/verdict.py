"""Access needs the right PIN, the right voice and fresh audio."""

from collections.abc import Sequence
from dataclasses import dataclass

from portero.accounts.account import Enrolment
from portero.accounts.call_accounts import Culprit
from portero.accounts.record import Details
from portero.auth.evidence import Utterance
from portero.auth.fusion import HOPELESS, Voice, VoiceScores


@dataclass(frozen=True)
class Verdict:
    weighed: VoiceScores
    knows_secret: bool
    """The PIN; or the reset code, where that stood in for it."""
    pin_score: float | None
    replayed: bool

    @classmethod
    def of(
        cls,
        enrolment: Enrolment,
        weighed: VoiceScores,
        pin: Utterance | None,
        said: Sequence[Utterance],
        *,
        has_code: bool,
    ) -> "Verdict":
        readings = pin.recognition.readings if pin else ()
        score = next((each.score for each in readings if enrolment.pin.matches(each.digits)), None)
        heard_before = (*enrolment.first_fingerprints, *enrolment.fingerprints)
        replayed = any(each.repeats(heard_before) for each in said)
        return cls(weighed, score is not None if pin else has_code, score, replayed)

    @property
    def faults(self) -> list[str]:
        checks = {
            "wrong_pin": not self.knows_secret,
            "wrong_voice": self.weighed.voice is Voice.OTHER,
            "voice_in_doubt": self.weighed.voice is Voice.IN_DOUBT,
            "replay": self.replayed,
        }
        return [fault for fault, found in checks.items() if found]

    @property
    def is_owner_speaking(self) -> bool:
        return self.weighed.voice is Voice.OWNER and not self.replayed

    @property
    def culprit(self) -> Culprit:
        """Who a denied caller seems to be."""
        if self.knows_secret:
            return "impostor" if self.replayed or self.weighed.together < 0 else "unclear"
        return "stranger" if self.weighed.together < HOPELESS else "unclear"

    def details(self) -> Details:
        return {**self.weighed.details(), "pin_score": self.pin_score and round(self.pin_score, 2)}
