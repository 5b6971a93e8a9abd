"""The voice check alone, on files: some speakers stand for a site's accounts."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import joblib

from portero.auth.cohort import site_of
from portero.auth.comparison import free_speech
from portero.auth.evidence import Engines
from portero.auth.fusion import PIN_NOT_ASKED, decide, score_voice
from portero.codecs.files import Side
from portero.engines.speaker.verifier import Claim
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled
from portero.errors import PorteroError
from portero.replay.recorded_call import read_call
from portero.tables import Row


class Scored(NamedTuple):
    llr: float
    accept: bool


class Scorer:
    def __init__(
        self,
        engines: Engines,
        rate: float,
        side: Side | None,
        complain: Callable[[PorteroError], None],
    ) -> None:
        """A file or row that cannot be used is passed to `complain`, and the rest go on."""
        self._engines, self._side, self._complain = engines, side, complain
        self._rate = rate
        self._accounts: dict[str, tuple[Voiceprint, str]] = {}
        self._site = site_of(engines.verifier, {})
        self._claims = functools.lru_cache(2000)(self._claim)

    def enrol(self, rows: Sequence[Row], folder: Path) -> Iterator[None]:
        """Yields as each speaker is done."""
        by_speaker = defaultdict(list)
        for row in rows:
            by_speaker[row["speaker"]].append(_located(row, folder))
        languages = {row["speaker"]: row["lang"].lower() for row in rows}
        with ThreadPoolExecutor(joblib.cpu_count()) as pool:
            voiceprints = pool.map(self._voiceprint, by_speaker.values())
            for speaker, voiceprint in zip(by_speaker, voiceprints, strict=True):
                if voiceprint:
                    self._accounts[speaker] = voiceprint, languages[speaker]
                yield
        self._site = site_of(self._engines.verifier, self._accounts)

    def score(self, rows: Sequence[Row], folder: Path) -> Iterator[dict[int, Scored]]:
        """For each file in turn, the scores of the rows that name it, by their index."""
        by_file = defaultdict(list)
        for index, row in enumerate(rows):
            by_file[_located(row, folder)].append(index)
        unknown = {
            row["speaker"]: row for row in reversed(rows) if row["speaker"] not in self._accounts
        }
        for speaker, row in reversed(unknown.items()):
            self._complain(PorteroError(f'{row.where}: no speech is enrolled for "{speaker}"'))

        def scores(path: Path) -> dict[int, Scored]:
            stats = self._measure(path)
            known = (
                i for i in by_file[path] if stats.summaries and rows[i]["speaker"] not in unknown
            )
            return {i: self._scored(self._claims(rows[i]["speaker"]), stats) for i in known}

        with ThreadPoolExecutor(joblib.cpu_count()) as pool:
            yield from pool.map(scores, by_file)

    def _scored(self, claim: Claim, stats: SpeakerStats) -> Scored:
        scores = score_voice(claim, stats, [], self._rate)
        return Scored(scores.together, decide(PIN_NOT_ASKED, scores, fresh=True).granted)

    def _voiceprint(self, paths: Sequence[Path]) -> Voiceprint | None:
        takes = [self._measure(path, enrolling=True) for path in paths]
        return (
            self._engines.verifier.enrol(*takes) if any(each.summaries for each in takes) else None
        )

    def _measure(self, path: Path, *, enrolling: bool = False) -> SpeakerStats:
        try:
            audio = read_call(path, self._side).caller
        except PorteroError as error:
            self._complain(error)
            return pooled([])
        return free_speech(self._engines, audio, enrolling=enrolling)

    def _claim(self, speaker: str) -> Claim:
        voiceprint, language = self._accounts[speaker]
        return self._engines.verifier.claim(voiceprint, self._site, speaker, language)


def _located(row: Row, folder: Path) -> Path:
    """Beside the table, or else as seen from the working folder."""
    beside = folder / row["path"]
    return beside if beside.exists() or not Path(row["path"]).exists() else Path(row["path"])
