"""What every part of an evaluation needs: the corpus, the engines, and measurements made once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np

from portero.codecs.audio import Audio, at_level
from portero.codecs.catalogue import codec
from portero.codecs.channel import USUAL_LEVEL, Channel
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.errors import PorteroError
from portero.evaluation.conditions import in_babble
from portero.evaluation.manifest import Recording
from portero.evaluation.rates import Estimate
from portero.evaluation.speakers import Speaker, speakers
from portero.evaluation.trials import Condition, MeasuredSpeaker, enrolled, measured

CLEAN, NOISY = "as recorded", "babble at 10 dB, then GSM"
FEWEST_SPEAKERS = 4

Cell = str | int | float | Estimate | None
Progress = Callable[[Iterable[Any], str, int], Iterable[Any]]


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    columns: Sequence[str] = ()
    """One whose name ends in % holds shares."""
    rows: Sequence[Sequence[Cell]] = ()
    curves: Mapping[str, tuple[Sequence[float], Sequence[float]]] = field(default_factory=dict)
    """False accepts and false rejects, by name."""
    histograms: Mapping[str, tuple[Sequence[float], Sequence[float], float]] = field(
        default_factory=dict
    )
    """Owners' scores, impostors' and the threshold, by name."""


class Experiment:
    def __init__(
        self,
        recordings: Sequence[Recording],
        verifier: SpeakerVerifier,
        talk: Sequence[Audio],
        channel: Channel,
        progress: Progress = lambda items, *_: items,
    ) -> None:
        """`talk` is what babble is made of. Every test goes through `channel` last."""
        self.verifier, self.talk, self.channel, self.progress = verifier, talk, channel, progress
        self.by_speaker: dict[str, list[Recording]] = defaultdict(list)
        for recording in recordings:
            self.by_speaker[recording.speaker].append(recording)
        self.speakers = speakers(recordings)
        if len(self.speakers) < FEWEST_SPEAKERS:
            raise PorteroError(
                f"only {len(self.speakers)} speakers have the 9 s of speech that it takes; at"
                f" least {FEWEST_SPEAKERS} must"
            )
        self._stats: dict[tuple[str, bool], list[list[SpeakerStats]]] = {}

    def condition(self, name: str, seed: int = 0) -> Condition:
        if name == CLEAN:
            return lambda audio: audio
        if name == NOISY:
            rng = np.random.default_rng(seed)
            return lambda audio: in_babble(audio, self.talk, rng)
        return lambda audio: Channel((codec(name),)).through(at_level(audio, USUAL_LEVEL))

    def test_condition(self, name: str, seed: int = 0) -> Condition:
        first = self.condition(name, seed)
        return lambda audio: self.channel.through(first(audio))

    def callers(self, enrolment: str = CLEAN, test: str = CLEAN) -> list[MeasuredSpeaker]:
        """Enrolled in one condition, or through one codec, and tested in another."""
        return list(
            map(
                MeasuredSpeaker,
                self.speakers,
                self._measured(enrolment, False),
                self._measured(test, True),
            )
        )

    def _measured(self, name: str, tests: bool) -> list[list[SpeakerStats]]:
        def measure(seed: int, speaker: Speaker) -> list[SpeakerStats]:
            if tests:
                return measured(
                    self.verifier, speaker.tests, self.test_condition(name, 2 * seed + 1)
                )
            return enrolled(self.verifier, speaker.enrolment, self.condition(name, 2 * seed))

        if (name, tests) not in self._stats:
            with ThreadPoolExecutor(joblib.cpu_count()) as pool:
                results = pool.map(measure, range(len(self.speakers)), self.speakers)
                doing = f"{'Tests' if tests else 'Enrolments'}, {name}"
                self._stats[name, tests] = list(self.progress(results, doing, len(self.speakers)))
        return self._stats[name, tests]
