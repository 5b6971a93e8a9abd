"""How much more silence it takes to be sure that a whole number is over."""

import itertools

from portero.codecs.audio import Seconds
from portero.dialogs.actions import Ask
from portero.engines.recognition.utterance import Utterance
from portero.ivr import timing

_SOME_WORDS = 4  # phones
_FEWEST_REPEATED = 2  # digits


def confirmation(utterance: Utterance, digits: str, ask: Ask, pause: int) -> Seconds:
    """`pause` is the frame at which the silence began."""
    if digits != ask.digits and (_may_start_again(digits) or _follows_talk(utterance, ask)):
        return timing.LONG_CONFIRMATION
    words = [spot for spot in utterance.spots if spot.word]
    edge = pause - timing.in_frames(timing.ONSET)
    faint = words and utterance.timeline.frame(words[-1].first) >= edge
    return timing.CONFIRMATION if faint else timing.BRIEF_CONFIRMATION


def _may_start_again(digits: str) -> bool:
    """402402 may be the start of "4 0 2 … 4 0 2 8 7 1"."""
    starts = range(_FEWEST_REPEATED, len(digits) - _FEWEST_REPEATED + 1)
    return any(digits[at:].startswith(digits[: min(at, len(digits) - at)]) for at in starts)


def _follows_talk(utterance: Utterance, ask: Ask) -> bool:
    """Whether the first digits may be pieces of the caller's other words: "je crois" as "trois"."""
    number = utterance.select(ask.length, final=False).number[:3]
    before = itertools.takewhile(lambda spot: spot < number[-1], utterance.spots) if number else ()
    return sum(not spot.word for spot in before) >= _SOME_WORDS
