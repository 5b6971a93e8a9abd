"""An utterance, and the part of it that is the caller's answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from portero.codecs.audio import Audio, Decibels
from portero.engines.recognition.recogniser import Recogniser, Recognition
from portero.engines.recognition.selection import Selection, select
from portero.engines.recognition.spotting import Spot
from portero.engines.recognition.timeline import Timeline
from portero.engines.spectra import Floats
from portero.languages.language import Language

_POSSIBLE, SURE_ENOUGH = 0.2, 0.7  # the recogniser's confidence
_FEW_PHONES, _A_WORD_OR_TWO = 3, 7  # phones
_FEWEST_DIGITS = 3  # among other words: sentences are full of "to" and "for"
_SAME_VOICE: Decibels = 6
_ONE_BREATH = 8  # rows


@dataclass(frozen=True, repr=False)
class Utterance:
    audio: Audio
    language: Language
    posteriors: Floats
    """The log-probability of each phone, frame by frame."""
    spots: Sequence[Spot]
    timeline: Timeline
    recogniser: Recogniser

    @classmethod
    def of(cls, audio: Audio, language: Language, recogniser: Recogniser) -> Self:
        posteriors = recogniser.posteriors(audio, language.code)
        spots = recogniser.spot(posteriors, language.grammar)
        return cls(audio, language, posteriors, spots, Timeline(audio), recogniser)

    def select(
        self, length: int | None, *, final: bool = True, without: Sequence[Spot] = ()
    ) -> Selection:
        spots = [spot for spot in self.spots if spot not in without]
        return select(spots, self.timeline, self.language.grammar, length, final=final)

    def phrases(self) -> list[list[Spot]]:
        """What lies between pauses, and so is likely to be in one voice."""
        phrases: list[list[Spot]] = []
        for spot in self.spots:
            if not phrases or self.timeline.is_pause_between(phrases[-1][-1], spot):
                phrases.append([])
            phrases[-1].append(spot)
        return phrases

    def without(self, spots: Sequence[Spot]) -> Self:
        """With silence in their place."""
        return self._only([spot for spot in self.spots if spot not in spots], spots)

    def read(self, length: int | None, *, quick: bool = False) -> Recognition:
        """All of it, as one number."""
        return self.recogniser.read(self.posteriors, self.language.grammar, length, quick=quick)

    def number(self, length: int | None, *, quick: bool = False) -> tuple[Self, Recognition]:
        """The caller's last number: its own audio, and what is read from that audio.

        So a voice that does not say the digits is no part of what the verifier hears.
        `quick` is for a caller who may not have finished, and looks only for a plain number.
        """
        found = self.select(length, final=not quick)
        whole = cache(lambda: (self._without_other_sounds(), self.read(length, quick=quick)))
        too_few = len(found.digits) < min(length or _FEWEST_DIGITS, _FEWEST_DIGITS)
        short = too_few or len(found.digits) < (length or 0)
        misheard = found.corrected and short and self._may_be_misheard(found, length)
        if misheard and whole()[1].confidence > SURE_ENOUGH:
            return whole()
        apart = found.corrected or found.others
        if too_few:
            return (self, Recognition()) if found.corrected or (apart and length) else whole()
        # What look like a few other phones may be digits that were hard to hear.
        left_out = math.inf if apart else sum(spot.phones for spot in found.rest)
        room = _FEW_PHONES if length in (None, len(found.digits)) else _A_WORD_OR_TWO
        if not left_out or (left_out <= room and whole()[1].confidence > _POSSIBLE):
            return whole()
        if quick and short:
            return self, Recognition()
        part = self._only(found.number, found.rest)
        heard = part.read(length, quick=quick)
        if heard.confidence <= SURE_ENOUGH and left_out <= _A_WORD_OR_TWO and whole()[1].readings:
            return whole()
        return part, heard

    def name(self) -> Self:
        """The loudest stretch of speech, if fainter speech goes on around it."""
        levels = {spot: self.timeline.level(spot) for spot in self.spots}
        loud = [spot for spot in self.spots if levels[spot] > max(levels.values()) - _SAME_VOICE]
        own = [
            spot
            for spot in self.spots
            if loud[0].first - _ONE_BREATH <= spot.first <= loud[-1].last + _ONE_BREATH
        ]
        rest = [spot for spot in self.spots if spot not in own]
        return self._only(own, rest) if sum(s.phones for s in rest) > 2 * _FEW_PHONES else self

    def _may_be_misheard(self, found: Selection, length: int | None) -> bool:
        """Whether a "no" could be a breath at the end, or a "nine" that the length needs."""
        grammar = self.language.grammar
        said = sum(spot.phones for spot in self.spots if spot.word in grammar.corrections)
        words = sum(spot.word in grammar.words for spot in self.spots)
        return said <= _FEW_PHONES and (not found.number or words < (length or math.inf))

    def _only(self, spots: Sequence[Spot], rest: Sequence[Spot]) -> Self:
        return self.of(self.timeline.only(spots, rest), self.language, self.recogniser)

    def _without_other_sounds(self) -> Self:
        """Those in which no phone was heard, so the posteriors still hold."""
        if self.spots and self.timeline.has_other_sounds(self.spots):
            return replace(self, audio=self.timeline.only(self.spots))
        return self
