"""The likeliest runs of words in a table of phone probabilities: a CTC prefix beam search."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from portero.config.errors import Refusal
from portero.config.numbers import Grammar
from portero.engines.phones import BLANK, phones
from portero.engines.spectra import Floats

Words = tuple[str, ...]

# Costs in nats, tuned on the tuning speakers (docs/training.md).
_DIGIT, _NUMBER_WORD, _FILLER = 0.0, 1.5, 4.0
_STRAY_PHONE = 2.5  # speech before or after the number that is no word of ours
_UNLIKELIEST_PHONE = 11.0


@dataclass(eq=False, slots=True)
class _Node:
    phone: int = BLANK
    children: dict[int, "_Node"] = field(default_factory=dict)
    words: list[tuple[str, float]] = field(default_factory=list)
    """Those that end here, with their prior."""


# A path's words so far and its place in the next; and its probability, split by whether the
# last frame was a blank.
_Paths = dict[tuple[Words, _Node], list[float]]


class Search:
    def __init__(self, grammar: Grammar) -> None:
        self._start, self._end = _Node(), _Node()
        for word, ways in (grammar.words | grammar.fillers).items():
            filler, digit = word in grammar.fillers, word in grammar.digit_words
            prior = math.exp(-(_FILLER if filler else _DIGIT if digit else _NUMBER_WORD))
            for sounds in dict.fromkeys(map(phones, ways)):
                if not sounds:
                    raise Refusal(f'the pronunciation of "{word}" has no sound that Portero knows')
                node = self._start
                for phone in sounds:
                    node = node.children.setdefault(phone, _Node(phone))
                node.words.append((word, prior))

    def __call__(self, scores: Floats, beam: float, most: int) -> dict[Words, float]:
        """Each run of words, with how much less likely it is than the best run of any phones."""
        table = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -_UNLIKELIEST_PHONE))
        strays = np.maximum(table[:, BLANK], table[:, 1:].max(axis=1) * math.exp(-_STRAY_PHONE))
        paths: _Paths = {((), self._start): [1.0, 0.0]}
        spent = 0.0
        for frame, stray in zip(table.tolist(), strays.tolist(), strict=True):
            paths = self._step(paths, frame, stray, math.exp(-beam))
            if len(paths) > most:
                paths = dict(heapq.nlargest(most, paths.items(), lambda path: sum(path[1])))
            best = max(map(sum, paths.values()))
            spent -= math.log(best)
            for both in paths.values():
                both[0] /= best
                both[1] /= best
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
            if probability > floor:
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
        floor = beam * max(map(sum, after.values()))
        return {path: both for path, both in after.items() if both[0] + both[1] > floor}

    def _finishes(self, words: Words, node: _Node) -> Iterator[tuple[Words, float]]:
        if node is self._start or node is self._end:
            yield words, 1
        for word, prior in node.words:
            yield (*words, word), prior
