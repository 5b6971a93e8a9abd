"""A sample of the site's accounts, held in memory: its cohort, and its names."""

import itertools
import threading
from dataclasses import dataclass

from portero.accounts.book import Book
from portero.accounts.keys import Damaged
from portero.engines import names
from portero.engines.cohort import Neighbourhood
from portero.engines.voiceprint import Voiceprint
from portero.engines.voices import Voices

SIZE = 2 * names.MOST
_LIFE = 60  # seconds; changes made by other hosts and by operators show within this


@dataclass(frozen=True)
class Members:
    cohort: Neighbourhood
    names: dict[str, bytes]
    """More than `names.MOST` if the site has too many to tell apart."""
    pin_lengths: set[int]


class Roster:
    def __init__(self, book: Book, voices: Voices, fixed: Members | None = None) -> None:
        """A replay gives `fixed` members, since its book holds only the account that called."""
        self._fixed = fixed
        self._book, self._voices = book, voices
        self._reading = threading.Lock()
        self._members, self._read_at = self._read(), book.clock()

    def stale(self) -> None:
        self._read_at = 0

    def members(self) -> Members:
        """One call in a minute reads them again. Others do not wait for it."""
        if self._book.clock() > self._read_at + _LIFE and self._reading.acquire(blocking=False):
            try:
                self._read_at = self._book.clock()
                self._members = self._read()
            finally:
                self._reading.release()
        return self._members

    def _read(self) -> Members:
        if self._fixed:
            return self._fixed
        models, spellings, lengths = {}, {}, set()
        for number in itertools.islice(self._book.enrolled(), SIZE):
            try:
                account = self._book.account(number)
            except Damaged:
                continue  # its own calls will report it
            if account and account.enrolment:
                spellings[number] = account.enrolment.name
                lengths.add(account.enrolment.pin.length)
                if not account.open:  # anyone could fill the cohort with those
                    voiceprint = Voiceprint.load(account.enrolment.voiceprint)
                    models[number] = self._voices.models(voiceprint)
        return Members(self._voices.cohort(models), spellings, lengths)
