"""Freshness: has any of this audio been heard before?

Nobody says a digit twice with the same pitch at the same instants. Where the harmonics lie, from
moment to moment, survives codecs, noise and rooms, so that is what a fingerprint keeps. It lacks
the spectrum's envelope, which is what tells one word from another.

`harmonics` analyses an utterance, and `fingerprint` packs it. `syllables` finds old digits in any
order and at another speed, and `whole` finds faint copies of a whole utterance. `is_fresh` judges
an attempt by all its utterances.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from portero.codecs.audio import FRAME, Audio
from portero.engines import cores
from portero.engines.freshness import syllables, whole
from portero.engines.freshness.fingerprint import History, Moments, pack
from portero.engines.freshness.harmonics import Harmonics

_COMPARED_WHOLE = 10  # stored utterances: those that hold most of this one's syllables
# On the tuning speakers, this refuses one honest attempt in 700 in the hardest case: a full history
# in which only a few utterances are like today's voice, so that they stand out.
_TOGETHER = -3.5


class Fingerprinter:
    def __init__(self, audio: Audio) -> None:
        self._audio = audio
        self._harmonics = Harmonics.of(np.pad(audio, (0, FRAME)))

    def fingerprint(self) -> bytes:
        return pack(self._harmonics)

    def reuse(self, fingerprints: Sequence[bytes]) -> float:
        """The evidence that it repeats any of them. Infinite if that alone is enough."""
        if not (stored := list(dict.fromkeys(fingerprints))):
            return -math.inf
        with cores.turn:
            matches, closest = syllables.Syllables(self._harmonics).search(History.of(stored))
        wholes = [Moments.unpack(stored[index]) for index in closest[:_COMPARED_WHOLE]]
        evidence = matches.evidence()
        if evidence > syllables.THRESHOLD or whole.is_copy(self._harmonics, wholes, self._audio):
            return math.inf
        return evidence + matches.allowance

    def repeats(self, fingerprints: Sequence[bytes]) -> bool:
        return not is_fresh([self.reuse(fingerprints)])


def is_fresh(reuse: Sequence[float]) -> bool:
    """Of an attempt, from the `reuse` of each of its utterances in order.

    An owner may say one utterance much as before, but seldom two. A thief's are all old.
    """
    totals = list(itertools.accumulate(reuse))
    return math.inf not in reuse and not any(total > _TOGETHER for total in totals[1:])
