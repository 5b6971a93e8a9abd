"""Simulated sites: some of a population have accounts, and the rest are their impostors."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from portero.engines.speaker.site import Member, Site
from portero.engines.speaker.verifier import Claim, SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled
from portero.engines.spectra import Floats
from training.populations import CONDITIONS, Sitting, sittings

_OWNERS = 160  # at each size of site, counted again at each site that they are drawn for
_MOST_READERS = 12  # of librispeech at one site; strangers make up the rest


@dataclass(frozen=True)
class Owner:
    """An account at one site. The masks are over the population's attempts."""

    sitting: Sitting
    account: str
    voiceprint: Voiceprint
    site: Site
    claim: Claim
    genuine: NDArray[np.bool_]
    """From another occasion, if the corpus has more than one."""
    impostors: NDArray[np.bool_]
    """By people with no account, of the owner's sex where it is known, with the owner's PIN."""


class Population:
    def __init__(self, root: Path, name: str, verifier: SpeakerVerifier) -> None:
        self.own, self._verifier = sittings(root, name), verifier
        self.has_occasions = name == "librispeech"
        self._sittings = self.own + (sittings(root, "strangers") if self.has_occasions else [])
        self.callers = [each for each in self._sittings for _ in each.attempts["clean"]]
        self.attempts = {
            condition: [said for each in self._sittings for said in each.attempts[condition]]
            for condition in CONDITIONS
        }
        self._facts = {
            fact: np.array([getattr(each, fact) for each in self.callers])
            for fact in ("speaker", "sex", "occasion", "pin")
        }
        self._voiceprints = [verifier.enrol(*each.takes) for each in self._sittings]
        self.members = [verifier.member(each) for each in self._voiceprints]
        self._tests = functools.cache(self._vectors)

    def largest_site(self) -> int:
        """A quarter of the speakers are left to be impostors."""
        return len({each.speaker for each in self._sittings}) * 3 // 4

    def owners(self, size: int, others: Sequence[Member] = ()) -> Iterator[Owner]:
        """`others` are further accounts at each site, of people who do not call."""
        verifier, rng = self._verifier, np.random.default_rng(size)
        further = {f"other {n}": member for n, member in enumerate(others)}
        speakers = np.array([each.speaker for each in self._sittings])
        own = np.unique(speakers[: len(self.own)])
        count = min(size, _MOST_READERS) if self.has_occasions else size
        sites = [[index] for index in range(len(self.own))] if size == 1 else []
        while size > 1 and len(sites) * count < _OWNERS:
            chosen = [*rng.permutation(own)[:count], *rng.permutation(np.setdiff1d(speakers, own))]
            sites.append([rng.choice(np.flatnonzero(speakers == each)) for each in chosen[:size]])
        for members in sites:
            site = verifier.site({str(index): self.members[index] for index in members} | further)
            outsiders = ~np.isin(self._facts["speaker"], speakers[members])
            for index in members[:count]:
                sitting = self._sittings[index]
                same = {fact: each == getattr(sitting, fact) for fact, each in self._facts.items()}
                genuine = same["speaker"] & same["pin"] & (same["occasion"] != self.has_occasions)
                impostors = outsiders & same["sex"] & same["pin"]
                account, voiceprint = str(index), self._voiceprints[index]
                claim = verifier.claim(voiceprint, site, account)
                yield Owner(sitting, account, voiceprint, site, claim, genuine, impostors)

    def scores(self, claim: Claim, condition: str, utterances: int = 2) -> Floats:
        """Of the first utterances of every attempt, pooled. Two make about 6 s."""
        return claim.scores(*self._tests(claim.model.verifier, condition, utterances))

    def _vectors(self, name: str, condition: str, count: int) -> tuple[Floats, Floats, Floats]:
        tests: list[SpeakerStats] = [pooled(said[:count]) for said in self.attempts[condition]]
        vector_of = self._verifier.backends[name].verifier.vector
        return (
            np.array([vector_of(each.summaries[name]) for each in tests]),
            np.array([each.seconds for each in tests]),
            np.array([each.snr for each in tests]),
        )
