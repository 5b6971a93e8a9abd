"""The likeliest runs of words in a table of phone probabilities: a CTC prefix beam search."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from portero.engines.recognition.phones import BLANK, phones
from portero.engines.spectra import Floats
from portero.errors import PorteroError
from portero.languages.grammar import Grammar

Words = tuple[str, ...]

# Costs in nats, tuned on the tuning speakers (docs/training.md).
_USUAL_DIGIT, _OTHER_DIGIT, _NUMBER_WORD, _FILLER = 0.0, 1.0, 1.5, 4.0
_STRAY_PHONE = 4.0  # speech before or after the number that is no word of ours
_UNLIKELIEST_PHONE = 9.0
_PAUSE = math.exp(-7)


@dataclass(eq=False, slots=True)
class _Node:
    phone: int = BLANK
    children: dict[int, "_Node"] = field(default_factory=dict)
    words: list[tuple[str, float]] = field(default_factory=list)
    """Those that end here, with their prior."""


# A path's words so far and its place in the next; and its probability, split by whether the
# last frame was a blank.
_Paths = dict[tuple[Words, _Node], list[float]]


def priors(grammar: Grammar) -> dict[str, float]:
    """The cost of each word."""
    return (
        dict.fromkeys(grammar.words, _NUMBER_WORD)
        | dict.fromkeys(grammar.digit_words, _OTHER_DIGIT)
        | dict.fromkeys(grammar.spell("0123456789"), _USUAL_DIGIT)
        | dict.fromkeys(grammar.fillers, _FILLER)
    )


def pronunciations(words: Mapping[str, list[str]]) -> Iterator[tuple[str, tuple[int, ...]]]:
    for word, ways in words.items():
        for sounds in dict.fromkeys(map(phones, ways)):
            if not sounds:
                raise PorteroError(f'the pronunciation of "{word}" has no sound that Portero knows')
            yield word, sounds


class Search:
    def __init__(self, grammar: Grammar) -> None:
        self._start, self._end = _Node(), _Node()
        costs = priors(grammar)
        for word, sounds in pronunciations(grammar.words | grammar.fillers):
            node = self._start
            for phone in sounds:
                node = node.children.setdefault(phone, _Node(phone))
            node.words.append((word, math.exp(-costs[word])))

    def __call__(self, scores: Floats, beam: float, most: int) -> dict[Words, float]:
        """Each run of words, with how much less likely it is than the best run of any phones."""
        table = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -_UNLIKELIEST_PHONE))
        strays = np.maximum(table[:, BLANK], table[:, 1:].max(axis=1) * math.exp(-_STRAY_PHONE))
        paths: _Paths = {((), self._start): [1.0, 0.0]}
        spent = 0.0
        # A pause is one frame, since nothing can begin or end in the rest of it.
        pause = table[:, 1:].max(axis=1) < _PAUSE
        wanted = ~(pause & np.roll(pause, 1)) | (np.arange(len(pause)) == 0)
        for frame, stray in zip(table[wanted].tolist(), strays[wanted].tolist(), strict=True):
            after = self._step(paths, frame, stray, math.exp(-beam))
            ranked = sorted(after.items(), key=lambda path: -path[1][0] - path[1][1])[:most]
            best = sum(ranked[0][1])
            floor, spent = best * math.exp(-beam), spent - math.log(best)
            paths = {path: [a / best, b / best] for path, (a, b) in ranked if a + b > floor}
        totals: dict[Words, float] = {}
        for (words, node), both in paths.items():
            for finished, prior in self._finishes(words, node):
                totals[finished] = totals.get(finished, 0) + sum(both) * prior
        return {words: spent - math.log(total) for words, total in totals.items()}

    def _step(self, paths: _Paths, frame: list[float], stray: float, beam: float) -> _Paths:
        after: _Paths = {}
        for (words, node), (blank, sounding) in paths.items():
            outside = node is self._start or node is self._end
            stay = stray if outside else frame[BLANK]
            after[words, node] = [(blank + sounding) * stay, sounding * frame[node.phone]]
        floor = beam * max(map(sum, after.values()))
        firsts = sorted(self._start.children.values(), key=lambda node: -frame[node.phone])

        def extend(words: Words, node: _Node, side: int, probability: float) -> None:
            nonlocal floor
            if probability > floor:
                floor = max(floor, beam * probability)
                after.setdefault((words, node), [0.0, 0.0])[side] += probability

        for (words, node), (blank, sounding) in paths.items():
            total = blank + sounding
            for phone, child in node.children.items():
                extend(words, child, 1, (blank if phone == node.phone else total) * frame[phone])
            for word, prior in node.words:
                longer = (*words, word)
                if frame[BLANK] < 1 and frame[node.phone] < 1:
                    extend(longer, self._end, 0, total * prior * stray)
                for first in firsts:
                    step = prior * frame[first.phone]
                    if total * step < floor:
                        break
                    extend(longer, first, 1, (blank if first.phone == node.phone else total) * step)
        return after

    def _finishes(self, words: Words, node: _Node) -> Iterator[tuple[Words, float]]:
        if node is self._start or node is self._end:
            yield words, 1
        for word, prior in node.words:
            yield (*words, word), prior
