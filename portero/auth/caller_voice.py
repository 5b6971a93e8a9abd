"""The caller's voice as it was earlier in this conversation, to tell them from a voice as loud.

The account's voiceprint plays no part. So the choice depends on nothing but the caller's own audio,
and an impostor gains nothing that they could not have had by cutting that audio themselves.
"""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from portero.codecs.audio import Audio, Seconds
from portero.engines.recognition.recogniser import Recognition
from portero.engines.recognition.spotting import Spot
from portero.engines.recognition.utterance import SURE_ENOUGH, Utterance
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, pooled
from portero.engines.spectra import unit

_VERIFIER = "campp"  # the GMM cannot tell voices apart on a word or two
# Set on the training and tuning speakers of AN4 and FSDD. A likeness is about 0.8 to one's own
# voice, and 0.5 to another of the same sex.
_HALF_LENGTH: Seconds = 0.65
_USUAL, _ALIKE = 0.84, 0.66
_CHANCE = 0.28  # how far below itself a voice may fall in one second of speech
_LONG_ENOUGH: Seconds = 0.7
_MOST_PHRASES, _MOST_TRIES = 16, 4  # they bound the cost


@dataclass(frozen=True, eq=False)
class _Phrase:
    spots: Sequence[Spot]
    stats: SpeakerStats


_Phrases = tuple[_Phrase, ...]


class CallerVoice:
    def __init__(self, verifier: SpeakerVerifier, earlier: Callable[[], SpeakerStats]) -> None:
        """`earlier` is called only when a second voice is suspected."""
        self._verifier, self._earlier = verifier, functools.cache(earlier)

    def may_be_in(self, audio: Audio) -> bool:
        """Whether there is enough of it and it is like the caller. True if nothing can tell."""
        if not self._is_known():
            return True
        stats = self._measure(audio)
        return stats.seconds >= _LONG_ENOUGH and self._likeness(stats) > _ALIKE

    def number(
        self, utterance: Utterance, length: int | None, *, quick: bool = False
    ) -> tuple[Utterance, Recognition]:
        """As `Utterance.number`, less the phrases that are plainly in another voice."""
        part, heard = utterance.number(length, quick=quick)
        if length and _has_more_than_an_answer(utterance, length, heard) and self._is_known():
            own = self._own_part(utterance, length)
            if own and (alone := own.number(length, quick=quick))[1].confidence > SURE_ENOUGH:
                return alone
        return part, heard

    def _own_part(self, utterance: Utterance, length: int) -> Utterance | None:
        """The phrases that are most like the caller, if they hold a whole number."""
        every = utterance.phrases()
        if not 1 < len(every) <= _MOST_PHRASES:
            return None
        phrases = [_Phrase(each, self._measure(utterance.timeline.cut(each))) for each in every]
        leads = {turns: self._lead(*turns) for turns in _turns(phrases)}
        plain = (turns for turns, lead in leads.items() if lead > _CHANCE)
        for _, other in heapq.nlargest(_MOST_TRIES, plain, leads.__getitem__):
            left_out = [spot for phrase in other for spot in phrase.spots]
            if len(utterance.select(length, without=left_out).digits) == length:
                return utterance.without(left_out)
        return None

    def _lead(self, own: _Phrases, other: _Phrases) -> float:
        """How much more like the caller the first are, weighted by the length of the second."""
        ours, theirs = (pooled(phrase.stats for phrase in some) for some in (own, other))
        like = min(self._likeness(ours), _USUAL)  # the same words would make it higher
        unlike = self._likeness(theirs)
        return (like - unlike) * math.sqrt(theirs.seconds) if like > _ALIKE > unlike else 0

    def _is_known(self) -> bool:
        return _VERIFIER in self._verifier.names and _VERIFIER in self._earlier().summaries

    def _measure(self, audio: Audio) -> SpeakerStats:
        return self._verifier.measure(audio, best_only=True)

    def _likeness(self, stats: SpeakerStats) -> float:
        """The cosine with the earlier speech, as it would be if there were plenty of this."""
        if not stats.summaries:
            return 0
        cosine = unit(stats.summaries[_VERIFIER]) @ unit(self._earlier().summaries[_VERIFIER])
        return float(cosine) * math.sqrt(1 + _HALF_LENGTH / stats.seconds)


def _turns(phrases: Sequence[_Phrase]) -> Iterator[tuple[_Phrases, _Phrases]]:
    """Each way to share them between two voices, of which one speaks once.

    One word says little of a voice, so a free choice of words would find two in any caller.
    """
    for start, stop in itertools.combinations(range(len(phrases) + 1), 2):
        inside, outside = tuple(phrases[start:stop]), (*phrases[:start], *phrases[stop:])
        yield from ((inside, outside), (outside, inside))


def _has_more_than_an_answer(utterance: Utterance, length: int, heard: Recognition) -> bool:
    """Whether it has too many number words, or other talk and no clear number."""
    grammar = utterance.language.grammar
    words = [spot.word for spot in utterance.spots if spot.word in grammar.words]
    if heard.confidence > SURE_ENOUGH:
        return len(words) > length + 1
    return len(words) >= length and len(utterance.spots) > length
