"""Matches the voice in an attempt with the voices on the watchlist."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from portero.accounts.repository import AccountRepository
from portero.accounts.watchlist import MOST_VOICES, WatchedVoice, Watchlist
from portero.auth.cohort import Cohort
from portero.codecs.audio import Seconds
from portero.config.settings import Settings
from portero.engines.speaker.site import Site
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled
from portero.engines.spectra import Floats

_LEAST_SPEECH: Seconds = 3  # for a voiceprint that is worth keeping


@dataclass(frozen=True)
class VoiceSet:
    """Voiceprints that can be searched in one matrix product."""

    verifier: SpeakerVerifier
    ids: list[str]
    voiceprints: list[Voiceprint]
    vectors: Floats

    @classmethod
    def of(cls, verifier: SpeakerVerifier, voiceprints: dict[str, Voiceprint]) -> "VoiceSet":
        """`verifier` has one back end. Voiceprints that other models made are left out."""
        [(name, backend)] = verifier.backends.items()
        own = {id: each for id, each in voiceprints.items() if verifier.can_check(each)}
        vectors = np.array([backend.verifier.vector(each.summary(name)) for each in own.values()])
        return cls(verifier, list(own), list(own.values()), vectors)

    def find(self, speech: SpeakerStats, site: Site, rate: float) -> str | None:
        """The nearest, if it passes. `rate` is shared among them, so a long list is no looser."""
        [(name, backend)] = self.verifier.backends.items()
        if not self.ids or name not in speech.summaries:
            return None
        nearest = int(np.argmax(self.vectors @ backend.verifier.vector(speech.summaries[name])))
        claim = self.verifier.claim(self.voiceprints[nearest], site, language=site.language)
        return (
            self.ids[nearest]
            if claim.llr(speech) >= claim.threshold(rate / len(self.ids))
            else None
        )


class WatchlistCheck:
    def __init__(
        self,
        settings: Settings,
        repository: AccountRepository,
        verifier: SpeakerVerifier,
        cohort: Cohort,
    ) -> None:
        self._store, self._clock = Watchlist(repository, settings.watchlist.days), repository.clock
        self._verifier, self._cohort = verifier.only(verifier.names[0]), cohort
        self._rate = settings.decision.false_accept_rate
        self._read: tuple[object, VoiceSet, VoiceSet] | None = None

    def listed(self, said: Sequence[SpeakerStats]) -> str | None:
        """The id of the listed voice that this is, if any."""
        return self._sets()[1].find(pooled(said), self._cohort.sample.site, self._rate)

    def note_attack(self, said: Sequence[SpeakerStats], account: str, call: str) -> str | None:
        """Returns the id of the voice, unless it is new and cannot be kept."""
        everyone, speech = self._sets()[0], pooled(said)
        known = everyone.find(speech, self._cohort.sample.site, self._rate)
        if known is None and (
            speech.seconds < _LEAST_SPEECH or len(everyone.ids) >= 2 * MOST_VOICES
        ):
            return None
        return self._store.note_attack(known, self._verifier.enrol(speech).dump(), account, call)

    def _sets(self) -> tuple[VoiceSet, VoiceSet]:
        """Of all the voices, and of the listed ones. Read again when they change, and each hour."""
        version = self._store.version(), self._clock() // 3600
        if (read := self._read) is None or read[0] != version:
            voices = self._store.voices()
            read = self._read = (
                version,
                self._set(voices),
                self._set([each for each in voices if each.listed_by]),
            )
        return read[1:]

    def _set(self, voices: list[WatchedVoice]) -> VoiceSet:
        return VoiceSet.of(
            self._verifier, {each.id: Voiceprint.load(each.voiceprint) for each in voices}
        )
