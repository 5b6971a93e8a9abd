"""A sample of the site's accounts, held in memory: its cohort, and its names."""

import itertools
import threading
from dataclasses import dataclass

from portero.accounts.keys import Damaged
from portero.accounts.repository import AccountRepository
from portero.engines.recognition import names
from portero.engines.speaker.neighbours import Neighbourhood
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import Voiceprint

SIZE = 2 * names.MOST
_LIFE = 60  # seconds; changes made by other hosts and by operators show within this


@dataclass(frozen=True)
class CohortSample:
    cohort: Neighbourhood
    names: dict[str, bytes]
    """More than `names.MOST` if the site has too many to tell apart."""
    pin_lengths: set[int]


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

    def _read(self) -> CohortSample:
        if self._fixed:
            return self._fixed
        models, spellings, lengths = {}, {}, set()
        for number in itertools.islice(self._repository.enrolled(), SIZE):
            try:
                account = self._repository.account(number)
            except Damaged:
                continue  # its own calls will report it
            if account and account.enrolment:
                spellings[number] = account.enrolment.name
                lengths.add(account.enrolment.pin.length)
                if not account.open:  # anyone could fill the cohort with those
                    voiceprint = Voiceprint.load(account.enrolment.voiceprint)
                    models[number] = self._verifier.models(voiceprint)
        return CohortSample(self._verifier.cohort(models), spellings, lengths)
