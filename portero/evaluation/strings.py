"""Spoken numbers of a PIN's size out of a corpus, spliced where its recordings are shorter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from portero.codecs.audio import Audio, at_level, silence, trimmed
from portero.codecs.files import read
from portero.evaluation.manifest import Recording

SHORTEST, SPLICED = 3, 6


@dataclass(frozen=True)
class DigitString:
    digits: str
    parts: tuple[Recording, ...]

    @property
    def language(self) -> str:
        return self.parts[0].language or "en"

    def audio(self) -> Audio:
        if len(self.parts) == 1:
            return read(self.parts[0].path)
        rng = np.random.default_rng(int(self.digits))
        words = [at_level(trimmed(read(part.path)), -26) for part in self.parts]
        pieces = [piece for word in words for piece in (silence(rng.uniform(0.05, 0.3)), word)]
        return np.concatenate([*pieces, silence(0.2)])


def strings(recordings: Sequence[Recording]) -> Iterator[DigitString]:
    """Of one speaker. No recording is used twice."""
    yield from (
        DigitString(each.digits, (each,)) for each in recordings if len(each.digits) >= SHORTEST
    )
    singles = [each for each in recordings if len(each.digits) == 1]
    shuffled = [singles[index] for index in np.random.default_rng(0).permutation(len(singles))]
    for start in range(0, len(shuffled) - SPLICED + 1, SPLICED):
        parts = tuple(shuffled[start : start + SPLICED])
        yield DigitString("".join(part.digits for part in parts), parts)
