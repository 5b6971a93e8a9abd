"""A sample of the site's accounts, held in memory: its cohort, and its names."""

import itertools
import mmap
import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from portero.accounts.keys import Damaged
from portero.accounts.layout import ACCOUNTS
from portero.accounts.repository import AccountRepository, shuffled
from portero.engines.recognition import names
from portero.engines.speaker.site import Member, Site, ThresholdReport
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import Voiceprint

SIZE = 2 * names.MOST
"""Accounts. They are the first in the store's shuffled order, so every host has the same."""
_MOST_READ = 5 * SIZE  # to find that many among open enrolments
_LIFE = 60  # seconds; changes made by other hosts and by operators show within this
_TAG = 16  # bytes that authenticate a sealed record
_VERSION = mmap.mmap(-1, 8)
"""Of the site's enrolments. Processes that are forked from this one share it."""


@dataclass(frozen=True)
class CohortSample:
    site: Site
    names: dict[str, bytes]
    """More than `names.MOST` if the site has too many to tell apart."""
    pin_lengths: set[int]


@dataclass(frozen=True)
class _Entry:
    """What the sample has of one account."""

    pin_length: int
    name: bytes
    member: Member | None
    """An open enrolment has none, since anyone could steer the threshold with those."""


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
        self._entries: dict[tuple[str, bytes], _Entry | None] = {}
        """By the sealed record's tag, so that only the accounts that changed are opened again."""
        self._version, self._read_at = _VERSION[:], repository.clock()
        self.sample = self._read()

    def stale(self) -> None:
        """Have every process read the sample again, once the change that is under way is stored."""

        def announce() -> None:
            _VERSION[:] = secrets.token_bytes(len(_VERSION))

        self._repository.vault.transact(lambda entries: entries.afterwards.append(announce))

    def refresh(self) -> None:
        """One call in a minute reads the sample again, at its start. Others do not wait for it."""
        version, now = _VERSION[:], self._repository.clock()
        is_due = version != self._version or now > self._read_at + _LIFE
        if is_due and self._reading.acquire(blocking=False):
            try:
                self._version, self._read_at = version, now
                self.sample = self._read()
            finally:
                self._reading.release()

    def report(self, false_accept_rate: float) -> ThresholdReport:
        self.refresh()
        return self.sample.site.report(false_accept_rate)

    def _read(self) -> CohortSample:
        if self._fixed:
            return self._fixed
        members: dict[str, Member] = {}
        spellings: dict[str, bytes] = {}
        lengths, entries = set(), {}
        for number in itertools.islice(self._repository.enrolled(), _MOST_READ):
            tag = number, (self._repository.vault.store.read(ACCOUNTS + number) or b"")[-_TAG:]
            entries[tag] = self._entries[tag] if tag in self._entries else self._entry(number)
            if entry := entries[tag]:
                lengths.add(entry.pin_length)
                if len(spellings) < SIZE:
                    spellings[number] = entry.name
                if entry.member:
                    members[number] = entry.member
                if len(members) == SIZE:
                    break
        self._entries = entries
        return CohortSample(self._verifier.site(members), spellings, lengths)

    def _entry(self, number: str) -> _Entry | None:
        try:
            account = self._repository.account(number)
        except Damaged:
            return None  # its own calls will report it
        if not (account and (enrolment := account.enrolment)):
            return None
        voiceprint = None if account.open else Voiceprint.load(enrolment.voiceprint)
        member = self._verifier.member(voiceprint, enrolment.language) if voiceprint else None
        return _Entry(enrolment.pin.length, enrolment.name, member)
