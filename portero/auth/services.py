"""What all the conversations of one process share."""

from portero.accounts.repository import AccountRepository
from portero.auth.cohort import Cohort, CohortSample
from portero.auth.watchlist_check import WatchlistCheck
from portero.config.settings import Settings
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.errors import PorteroError


class Services:
    def __init__(
        self,
        settings: Settings,
        repository: AccountRepository,
        verifier: SpeakerVerifier,
        sample: CohortSample | None = None,
    ) -> None:
        self.settings, self.repository, self.verifier = settings, repository, verifier
        self.cohort = Cohort(repository, verifier, sample)
        self.watchlist = (
            WatchlistCheck(settings, repository, verifier, self.cohort)
            if settings.watchlist.enabled
            else None
        )
        if other := self.cohort.sample.pin_lengths - {settings.dialogue.pin_length}:
            raise PorteroError(
                f"dialogue.pin_length: callers have enrolled with PINs of {min(other)} digits,"
                " and could not get in with another length; set it back"
            )
