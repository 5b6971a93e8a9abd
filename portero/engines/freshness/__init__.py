"""Freshness: has any of this audio been heard before?

Nobody says a digit twice with the same pitch at the same instants. Where the harmonics lie, from
moment to moment, survives codecs, noise and rooms, so that is what a fingerprint keeps. It lacks
the spectrum's envelope, which is what tells one word from another.

`harmonics` analyses an utterance, and `fingerprint` packs it. `syllables` finds old digits in any
order and at another speed, and `whole` finds faint copies of a whole utterance.
"""

from collections.abc import Sequence

import numpy as np

from portero.codecs.audio import FRAME, Audio
from portero.engines import cores
from portero.engines.freshness import syllables, whole
from portero.engines.freshness.fingerprint import History, Moments, pack
from portero.engines.freshness.harmonics import Harmonics

_COMPARED_WHOLE = 10  # stored utterances: those that hold most of this one's syllables


class Fingerprinter:
    def __init__(self, audio: Audio) -> None:
        self._audio = audio
        self._harmonics = Harmonics.of(np.pad(audio, (0, FRAME)))

    def fingerprint(self) -> bytes:
        return pack(self._harmonics)

    def repeats(self, fingerprints: Sequence[bytes]) -> bool:
        if not (stored := list(dict.fromkeys(fingerprints))):
            return False
        with cores.turn:
            matches, closest = syllables.Syllables(self._harmonics).search(History.of(stored))
        wholes = [Moments.unpack(stored[index]) for index in closest[:_COMPARED_WHOLE]]
        return matches.evidence() > syllables.THRESHOLD or whole.is_copy(
            self._harmonics, wholes, self._audio
        )
