"""A sample of the site's accounts, held in memory: its cohort, and its names."""

import itertools
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from portero.accounts.keys import Damaged
from portero.accounts.repository import AccountRepository, shuffled
from portero.engines.recognition import names
from portero.engines.speaker.site import Site, ThresholdReport
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import Voiceprint

SIZE = 2 * names.MOST
"""Accounts. They are the first in the store's shuffled order, so every host has the same."""
_MOST_READ = 5 * SIZE  # to find that many among open enrolments
_LIFE = 60  # seconds; changes made by other hosts and by operators show within this


@dataclass(frozen=True)
class CohortSample:
    site: Site
    names: dict[str, bytes]
    """More than `names.MOST` if the site has too many to tell apart."""
    pin_lengths: set[int]


def site_of(verifier: SpeakerVerifier, accounts: Mapping[str, tuple[Voiceprint, str]]) -> Site:
    """From each account's voiceprint and language."""
    sample = sorted(accounts, key=shuffled)[:SIZE]
    return verifier.site({account: verifier.member(*accounts[account]) for account in sample})


class Cohort:
    def __init__(
        self,
        repository: AccountRepository,
        verifier: SpeakerVerifier,
        fixed: CohortSample | None = None,
    ) -> None:
        """A replay gives a `fixed` sample, since its store holds only the account that called."""
        self._fixed = fixed
        self._repository, self._verifier = repository, verifier
        self._reading = threading.Lock()
        self.sample, self._read_at = self._read(), repository.clock()

    def stale(self) -> None:
        self._read_at = 0

    def refresh(self) -> None:
        """One call in a minute reads the sample again, at its start. Others do not wait for it."""
        if self._repository.clock() > self._read_at + _LIFE and self._reading.acquire(
            blocking=False
        ):
            try:
                self._read_at = self._repository.clock()
                self.sample = self._read()
            finally:
                self._reading.release()

    def report(self, false_accept_rate: float) -> ThresholdReport:
        self.refresh()
        return self.sample.site.report(false_accept_rate)

    def _read(self) -> CohortSample:
        if self._fixed:
            return self._fixed
        members: dict[str, tuple[Voiceprint, str]] = {}
        spellings: dict[str, bytes] = {}
        lengths = set()
        for number in itertools.islice(self._repository.enrolled(), _MOST_READ):
            try:
                account = self._repository.account(number)
            except Damaged:
                continue  # its own calls will report it
            if account and (enrolment := account.enrolment):
                lengths.add(enrolment.pin.length)
                if len(spellings) < SIZE:
                    spellings[number] = enrolment.name
                if not account.open:  # anyone could steer the threshold with those
                    members[number] = Voiceprint.load(enrolment.voiceprint), enrolment.language
                if len(members) == SIZE:
                    break
        return CohortSample(site_of(self._verifier, members), spellings, lengths)
