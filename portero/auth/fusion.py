"""Whether the voice in an attempt is the owner's, is not, or is still in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from portero.engines.speaker.verifier import Claim
from portero.engines.speaker.voiceprint import SpeakerStats, pooled

# Log-likelihood ratios, in nats, set on the tuning speakers.
SAME_WORDS = 0.7
"""Added to the threshold in a call: an impostor scores higher when saying the enrolled words."""
FRESH = 2.5
"""What the random digits must reach by themselves: a recorded PIN cannot carry them."""
HOPELESS = -3.0
CLEARLY_OTHER = -4.5
UNLIKE = -2.0
"""Below this, a take is asked for again."""
TEACHES = 2.0
"""Above the threshold."""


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
        if not (self.together >= HOPELESS and self.weakest >= CLEARLY_OTHER):
            return Voice.OTHER
        fresh = self.answers is None or self.answers >= FRESH
        return Voice.OWNER if fresh and self.together >= self.threshold else Voice.IN_DOUBT

    @property
    def teaches(self) -> bool:
        return (
            self.answers is not None
            and min(self.together - TEACHES, self.answers) >= self.threshold
        )

    def details(self) -> dict[str, float | None]:
        scores = {"llr": self.together, "digits_llr": self.answers, "threshold": self.threshold}
        return {name: score and round(max(score, -99), 2) for name, score in scores.items()}


def weigh(
    claim: Claim, pin: SpeakerStats | None, answers: Sequence[SpeakerStats], rate: float
) -> VoiceScores:
    said = [pin, *answers] if pin else answers
    each = [claim.llr(sample) for sample in said]
    return VoiceScores(
        claim.llr(pooled(said)) if len(said) > 1 else each[0],
        claim.llr(pooled(answers)) if len(answers) > 1 else each[-1] if answers else None,
        min(each),
        claim.threshold(rate) + SAME_WORDS,
    )
