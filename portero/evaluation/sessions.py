"""The fusion paper's protocol: each speaker has a number, and enrols on repeats of it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from portero.codecs.audio import Audio
from portero.engines.recognition.recogniser import LANGUAGES
from portero.evaluation.manifest import Recording
from portero.evaluation.speakers import takes
from portero.evaluation.strings import DigitString, strings

# The paper's own figures.
SPEAKERS, DIGITS, TRAINING, TESTS = 20, 8, 4, 12

_FEWEST_DIGITS, _FEWEST_WORDS = 4, 3
_ANSWERS, _OTHER_TAKES = 2, 6  # of 3 s: the paper enrols on about 20 s


@dataclass(frozen=True)
class Sessions:
    """One speaker's. No recording is used twice."""

    repeats: Literal["recorded", "spliced", "none"]
    training: Sequence[DigitString]
    """They train the speaker's model and set the thresholds."""
    tests: Sequence[DigitString]
    """The first gives the speaker's number. With no repeats, each counts as the right one."""
    other_training: Sequence[Audio]
    """Other speech, which makes up for missing repeats."""
    answers: Sequence[Audio]
    """Other speech again, which stands for Portero's random digits."""


def sessions_of(recordings: Sequence[Recording], index: int) -> Sessions | None:
    """None if the speaker says too few digits. `index` varies the number that is spliced."""
    numbers = [each for each in recordings if each.digits and each.language in LANGUAGES]
    numbers.sort(key=lambda each: each.occasion)
    if said := _recorded_repeats(numbers) or _spliced_repeats(numbers, index):
        answers = _other_speech(recordings, said, _ANSWERS)
        repeats: Literal["recorded", "spliced"] = "spliced" if said[0].parts[1:] else "recorded"
        return Sessions(repeats, said[:TRAINING], said[TRAINING:], [], answers)
    said = sorted(itertools.islice(strings(numbers), 6), key=lambda each: -len(each.digits))
    other = _other_speech(recordings, said, _ANSWERS + _OTHER_TAKES)
    tests = [each for each in said[::2] if len(each.digits) >= _FEWEST_DIGITS]
    if not tests or len(said) < 2 or len(other) <= _ANSWERS:
        return None
    return Sessions("none", said[1::2], tests, other[_ANSWERS:], other[:_ANSWERS])


def _recorded_repeats(numbers: Sequence[Recording]) -> list[DigitString]:
    counts = Counter(each.digits for each in numbers if len(each.digits) >= _FEWEST_DIGITS)
    number = max(counts, key=counts.__getitem__, default="")
    said = [DigitString(number, (each,)) for each in numbers if each.digits == number]
    return said[: TRAINING + TESTS] if len(said) > TRAINING else []


def _spliced_repeats(numbers: Sequence[Recording], index: int) -> list[DigitString]:
    """As many as the speaker's single digits allow, of a number with several different ones."""
    stock: dict[str, list[Recording]] = defaultdict(list)
    for each in numbers:
        if len(each.digits) == 1:
            stock[each.digits].append(each)
    for repeats in range(TRAINING + TESTS, TRAINING, -1):
        # Each place in the number takes so many takes of its digit, and no other place has them.
        places = [
            own[start : start + repeats]
            for own in stock.values()
            for start in range(0, len(own) - repeats + 1, repeats)
        ]
        chosen = np.random.default_rng(index).permutation(len(places))[:DIGITS]
        number = "".join(places[place][0].digits for place in chosen)
        if len(number) == DIGITS and len(set(number)) >= _FEWEST_WORDS:
            rows = zip(*(places[place] for place in chosen), strict=True)
            return [DigitString(number, parts) for parts in rows]
    return []


def _other_speech(
    recordings: Sequence[Recording], used: Sequence[DigitString], count: int
) -> list[Audio]:
    parts = {part for string in used for part in string.parts}
    return list(itertools.islice(takes([each for each in recordings if each not in parts]), count))
