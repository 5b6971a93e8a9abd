"""A corpus cut into what a trial needs: each speaker's enrolment, and tests of other speech."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from portero.codecs.audio import Audio, Seconds, duration
from portero.codecs.files import read
from portero.engines.activity import condensed
from portero.evaluation.manifest import Recording

TAKE: Seconds = 3
TAKES = 3
"""In an enrolment, where a speaker has too little speech for a whole one."""
MOST_TAKES = 5
MOST_TESTS = 10


@dataclass(frozen=True)
class Speaker:
    name: str
    sex: str
    language: str
    enrolment: list[Audio]
    tests: list[Audio]
    """From other occasions than the enrolment, where the corpus has them."""
    occasions: list[list[Audio]]
    """The first takes of each occasion."""


def speakers(recordings: Iterable[Recording], most_tests: int = MOST_TESTS) -> list[Speaker]:
    """Those with speech enough for a test and an enrolment, of two to five takes."""
    grouped: dict[str, dict[str, list[Recording]]] = defaultdict(lambda: defaultdict(list))
    for recording in recordings:
        grouped[recording.speaker][recording.occasion].append(recording)
    found = []
    for name, by_occasion in grouped.items():
        occasions = [
            list(itertools.islice(takes(own), MOST_TAKES + most_tests))
            for own in by_occasion.values()
        ]
        later = [take for row in itertools.zip_longest(*occasions[1:]) for take in row]
        spare = len(occasions[0]) - (0 if later else 2)  # a test of 6 s, where there is that much
        count = min(max(spare, TAKES - 1), MOST_TAKES)
        tests = [take for take in later if take is not None] or occasions[0][count:]
        if len(occasions[0]) >= count and tests:
            first = next(iter(by_occasion.values()))[0]
            enrolment = occasions[0][:count]
            found.append(
                Speaker(name, first.sex, first.language, enrolment, tests[:most_tests], occasions)
            )
    return found


def takes(recordings: Sequence[Recording]) -> Iterator[Audio]:
    """Pieces of three seconds, short pauses included, from the recordings in a fixed shuffle."""
    waiting = np.zeros(0, np.float32)
    for index in np.random.default_rng(0).permutation(len(recordings)):
        speech = condensed(read(recordings[index].path), margin=4)
        waiting = np.concatenate([waiting, speech])
        while duration(waiting) >= TAKE:
            take, waiting = np.split(waiting, [round(len(waiting) * TAKE / duration(waiting))])
            yield take
