"""Where a grammar's words lie among any other speech: a Viterbi search of a loop of words."""

from typing import NamedTuple

import numpy as np

from portero.engines.recognition.phones import BLANK
from portero.engines.recognition.search import priors, pronunciations
from portero.engines.spectra import Floats
from portero.languages.grammar import Grammar

# Costs in nats, tuned on the tuning speakers (docs/training.md).
_STRAY_PHONE = 2.5
_ANY_WORD = 0.3
_FILLER, _CORRECTION = 2.0, 2.5
_UNLIKELIEST_PHONE = 6.0
_WAITING = 0.1  # for each row without a phone inside a word


class Spot(NamedTuple):
    first: int
    last: int
    """Rows of the posteriors."""
    word: str = ""
    """Empty for a phone that belongs to no word of the grammar."""
    phones: int = 1
    misfit: float = 0
    """In nats, against the likeliest phones."""


class WordSpotter:
    """Each pronunciation is a chain of states: its phones, with a blank between each two."""

    def __init__(self, grammar: Grammar) -> None:
        costs = (
            priors(grammar)
            | dict.fromkeys(grammar.fillers, _FILLER)
            | dict.fromkeys(grammar.corrections, _CORRECTION)
        )
        self._words = list(pronunciations(grammar.words | grammar.fillers | grammar.corrections))
        self._priors = np.array([costs[word] + _ANY_WORD for word, _ in self._words])
        # Two states before each chain can never be reached, so no path runs on from the last.
        chains = [
            [-1, *(state for phone in sounds for state in (BLANK, phone))]
            for _, sounds in self._words
        ]
        self._states = np.concatenate(chains)
        self._ends = np.cumsum([len(chain) for chain in chains]) - 1
        self._starts = np.append(0, self._ends[:-1] + 1) + 2

    def __call__(self, posteriors: Floats) -> list[Spot]:
        """The words and stray phones, in order."""
        if not len(posteriors):
            return []
        table = np.minimum(posteriors.max(axis=1, keepdims=True) - posteriors, _UNLIKELIEST_PHONE)
        likeliest = posteriors.argmax(axis=1)
        begins = (np.diff(likeliest, prepend=BLANK) != 0) & (likeliest != BLANK)
        outside = np.minimum(table[:, BLANK], _STRAY_PHONE) * begins
        # A pause is one step, since nothing can begin or end in the rest of it.
        pause = table[:, 1:].min(axis=1) >= _UNLIKELIEST_PHONE
        rows = np.flatnonzero(~(pause & np.append(False, pause[:-1])))
        steps = np.pad(table[rows], ((0, 0), (0, 1)), constant_values=np.inf)
        steps[:, BLANK] += _WAITING * np.diff(rows, append=len(table))
        spots, step = [], len(rows) - 1
        endings = self._endings(steps[:, self._states], outside[rows])
        while step >= 0:
            if ending := endings[step]:
                index, start, misfit = ending
                word, sounds = self._words[index]
                spots.append(Spot(int(rows[start]), int(rows[step]), word, len(sounds), misfit))
                step = start
            elif begins[rows[step]]:
                spots.append(Spot(int(rows[step]), int(rows[step])))
            step -= 1
        return spots[::-1]

    def _endings(self, steps: Floats, outside: Floats) -> list[tuple[int, int, float] | None]:
        """For each step, the word that the best path ends with there, its start and its misfit."""
        # Complex numbers are ordered by their real part, so a cost can carry its word's start.
        paths = np.full(len(self._states), np.inf, complex)
        best, endings = [0.0], list[tuple[int, int, float] | None]()
        for step, costs in enumerate(steps):
            reached = paths.copy()
            np.minimum(reached[1:], paths[:-1], out=reached[1:])
            np.minimum(reached[2:], paths[:-2], out=reached[2:], where=self._states[2:] > BLANK)
            entering = self._priors + complex(best[-1], step)
            reached[self._starts] = np.minimum(reached[self._starts], entering)
            paths = reached + costs
            index = int(paths.real[self._ends].argmin())
            ended, passed = paths[self._ends[index]], best[-1] + float(outside[step])
            start = int(ended.imag)
            misfit = float(ended.real - best[start] - self._priors[index])
            endings.append((index, start, misfit) if ended.real < passed else None)
            best.append(min(ended.real, passed))
        return endings
