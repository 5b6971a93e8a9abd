"""Speech that runs on after a PIN, over the next question: "thank you", or "no, sorry"."""

from dataclasses import dataclass, field
from enum import Enum, auto

from portero.auth.caller_voice import CallerVoice
from portero.codecs.audio import FRAME_TIME, Decibels, Seconds
from portero.dialogs.actions import Ask
from portero.engines.recognition.utterance import Utterance
from portero.ivr import timing

SAME_VOICE: Decibels = 8
"""A caller is no further below their last answer."""
_PLAIN = 3.0  # nats of misfit, for a word of correction
_LIKELY = 0.5  # the recogniser's confidence


@dataclass(frozen=True)
class LastAnswer:
    """What the caller's answers so far tell about their next."""

    pace: Seconds = timing.BRISK_DIGIT
    """How long a digit sounds for."""
    peak: Decibels | None = None
    pin: str = field(default="", repr=False)
    """If that is what they have just said."""
    voice: CallerVoice | None = None


class Early(Enum):
    """What was said while a question was still playing."""

    ANSWER = auto()
    ASIDE = auto()
    CORRECTION = auto()


def judge(utterance: Utterance, began: Seconds, ask: Ask, last: LastAnswer) -> Early:
    """`began` is from the start of the question to that of the utterance."""
    found, timeline = utterance.select(ask.length), utterance.timeline
    if found.digits and (ask.digits or "").startswith(found.digits):
        return Early.ANSWER
    least = (last.peak or -100) - SAME_VOICE
    corrections = utterance.language.grammar.corrections
    taken_back = any(
        spot.word in corrections and spot.misfit < _PLAIN and timeline.level(spot) > least
        for spot in utterance.spots
    )
    repeated = bool(found.digits) and found.digits in 2 * last.pin
    if ask.correctable and taken_back and found.digits != last.pin:
        return Early.CORRECTION
    if not found.number:
        return Early.ASIDE
    start = began + timeline.frame(found.number[0].first) * FRAME_TIME
    like_a_pin = repeated or len(found.digits) == len(last.pin) != ask.length
    if start > (timing.BEFORE_DIGITS if ask.digits else timing.TRAILING) and not (
        ask.digits and like_a_pin
    ):
        return Early.ANSWER
    more = not repeated and max(map(timeline.level, found.number)) > least
    if not (ask.correctable and more):
        return Early.ASIDE
    # "Thank you" can pass for a digit or two.
    plain = len(found.digits) > 2 or utterance.number(None)[1].confidence > _LIKELY
    return Early.CORRECTION if plain else Early.ASIDE
