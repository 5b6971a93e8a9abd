"""Which of the words in an utterance are the caller's number. docs/recognition.md explains it."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from portero.codecs.audio import Decibels
from portero.engines.recognition.spotting import Spot
from portero.engines.recognition.timeline import Timeline
from portero.languages.grammar import Grammar

# All were set on the tuning speakers (docs/training.md).
# The least level of the caller's words.
_OVER_BACKGROUND: Decibels = 2.5
_FAINTEST: Decibels = -18  # against their loudest words
_LOUD_ENOUGH: Decibels = -6
_SURELY_ANOTHER: Decibels = 3  # under the least level
# A word's merit. Above 0 it is the caller's, but within `_DOUBT` the length asked for decides.
_PER_DECIBEL, _MOST_FOR_LEVEL = 0.5, 3.5
_PER_PHONE, _PER_MISFIT, _PER_NEIGHBOUR = 0.4, 0.45, 1.2
_BESIDE = 4  # rows
_DOUBT = (-1.5, 3.0)
_BAD_FIT, _NEAR_AN_END = 5.0, 2  # nats, and words
# In phones.
_LONGEST_ASIDE = 9  # of other words, inside one number
_SENTENCE = 6  # of other words; among as many, a number has to stand out
_LIKE_CHANCE = 7  # so many can sound like a number in any sentence

_SHORTEST_REPEATED = 5  # digits, where the length is unknown: 1001 1001 may be one number


@dataclass(frozen=True, repr=False)
class Selection:
    number: tuple[Spot, ...] = ()
    digits: str = ""
    """Their plainest reading."""
    rest: tuple[Spot, ...] = ()
    """Everything else that was heard."""
    corrected: bool = False
    """Whether the caller took something back, or began again."""
    others: bool = False
    """Whether number words in another voice were left out."""


def select(
    spots: Sequence[Spot], timeline: Timeline, grammar: Grammar, length: int | None, *, final: bool
) -> Selection:
    """The last number that the loudest voice says.

    Unless it is `final`, more digits may come, so no doubtful word is taken to make up the length.
    """
    fits = {s: _fit(s, spots) for s in spots if s.word and s.word not in grammar.fillers}
    if not fits:
        return Selection(rest=tuple(spots))
    least = _least_level(fits, timeline)
    leads = {spot: timeline.level(spot) - least for spot in spots}
    merits = {w: fit + min(_PER_DECIBEL * leads[w], _MOST_FOR_LEVEL) for w, fit in fits.items()}
    for word in _stragglers([word for word in fits if merits[word] > 0], spots, leads):
        merits[word] = min(merits[word], _DOUBT[0] / 2)
    asides = [spot for spot in spots if not spot.word and leads[spot] > 0]
    lowest = _DOUBT[0] if final else 0
    talk = sum(spot.phones for spot in spots if merits.get(spot, 0) <= 0) >= _SENTENCE
    highest = _DOUBT[1] if talk else 0  # with no other talk, a loud word can only be the caller's
    doubtful = sorted((each for each in merits.values() if lowest < each < highest), key=abs)
    choices = [tuple(w for w in fits if merits[w] >= bar) for bar in (0, *doubtful, highest)]
    choices += _less_misheard_ends(choices[0])
    tries = [_last_number(words, asides, grammar, length) for words in dict.fromkeys(choices)]
    number, corrected = next((t for t in tries if _has_length(t[0], grammar, length)), tries[0])
    rest = [spot for spot in spots if spot not in number]
    if number and _is_chance(number, [spot for spot in rest if leads[spot] > 0]):
        number, rest = [], list(spots)
    others = any(leads[word] < -_SURELY_ANOTHER for word in fits if word not in number)
    return Selection(tuple(number), _plainest(number, grammar), tuple(rest), corrected, others)


def _fit(word: Spot, spots: Sequence[Spot]) -> float:
    """Higher for a word that is long, is heard well, and is not a piece of some longer word."""
    strays = [spot.first for spot in spots if not spot.word]
    before = any(0 < word.first - row <= _BESIDE for row in strays)
    after = any(0 < row - word.last <= _BESIDE for row in strays)
    length = _PER_PHONE * (min(word.phones, 6) - 2)
    return length - _PER_MISFIT * word.misfit - _PER_NEIGHBOUR * (before + after)


def _least_level(fits: Mapping[Spot, float], timeline: Timeline) -> Decibels:
    """What a word must reach to be the caller's: more than the sound around the plain words."""
    top = sorted(map(timeline.level, fits))[-2 if len(fits) > 2 else -1]
    plain = [w for w, fit in fits.items() if fit > -0.5 or timeline.level(w) > top + _LOUD_ENOUGH]
    least = timeline.background(plain) + _OVER_BACKGROUND
    return min(max(least, top + _FAINTEST), top + _LOUD_ENOUGH)


def _stragglers(
    words: Sequence[Spot], spots: Sequence[Spot], leads: Mapping[Spot, Decibels]
) -> Iterator[Spot]:
    """A first or last word that is both cut off from the others by talk, and fainter than they."""
    if len(words) > 2:
        usual = statistics.median([leads[word] for word in words])
        for word, start, stop in ((words[0], *words[:2]), (words[-1], *words[-2:])):
            between = sum(spot.phones for spot in spots if start < spot < stop)
            if between >= _SENTENCE and leads[word] < usual - _SURELY_ANOTHER:
                yield word


def _less_misheard_ends(words: tuple[Spot, ...]) -> Iterator[tuple[Spot, ...]]:
    """A word that fits badly near either end may be part of another: "repeat" as "three eight"."""
    for index, word in enumerate(words):
        if word.misfit >= _BAD_FIT and index < _NEAR_AN_END:
            yield words[index + 1 :]
        if word.misfit >= _BAD_FIT and index >= len(words) - _NEAR_AN_END:
            yield words[:index]


def _last_number(
    words: Sequence[Spot], asides: Sequence[Spot], grammar: Grammar, length: int | None
) -> tuple[list[Spot], bool]:
    """What follows the last correction, sentence or false start, and whether it corrects."""
    number, corrected = list[Spot](), False
    for word in words:
        if word.word in grammar.corrections:
            number, corrected = [], corrected or bool(number)
        elif number and sum(number[-1] < each < word for each in asides) > _LONGEST_ASIDE:
            number = [word]
        else:
            number.append(word)
    if not _plainest(number, grammar):  # "four and five"
        number = [word for word in number if _plainest([word], grammar)]
    if length and _has_length(number, grammar, length):
        return number, corrected
    # Few places are tried, since a long run of number words is slow to read.
    starts = range(1, len(number))[-2 * length :] if length else [len(number) // 2]
    for start in starts:
        first, last = _plainest(number[:start], grammar), _plainest(number[start:], grammar)
        if len(last) == length and _is_false_start(first, last):
            return number[start:], True
        if length is None and first == last and len(last) >= _SHORTEST_REPEATED:
            return number[start:], True
    return number, corrected


def _is_false_start(first: str, number: str) -> bool:
    """The number's beginning, or all of it once or more, with a slip in three digits at most."""
    slips = sum(digit != number[index % len(number)] for index, digit in enumerate(first))
    return len(first) >= 2 and slips <= len(first) // 3


def _is_chance(number: Sequence[Spot], beside: Sequence[Spot]) -> bool:
    """Whether these are only what any sentence has: syllables that are like number words."""
    unknown = [spot for spot in beside if spot.phones <= 2 or spot.misfit > 2]
    inside = sum(spot.phones for spot in unknown if number[0] < spot < number[-1])
    heard = sum(spot.phones - spot.misfit for spot in number)
    return sum(spot.phones for spot in unknown) >= _SENTENCE and heard - inside <= _LIKE_CHANCE


def _has_length(number: Sequence[Spot], grammar: Grammar, length: int | None) -> bool:
    readings = grammar.readings([spot.word for spot in number])
    return any(length in (None, len(digits)) for digits in readings)


def _plainest(number: Sequence[Spot], grammar: Grammar) -> str:
    readings = grammar.readings([spot.word for spot in number])
    return min(readings, key=readings.__getitem__, default="")
