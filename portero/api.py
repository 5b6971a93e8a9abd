"""The Python API."""

import logging
import os
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from portero.accounts import expiry
from portero.accounts.account import Account, Summary
from portero.accounts.operators import NewAccount, Operator
from portero.accounts.record import DAY, AuditEntry
from portero.accounts.repository import AccountRepository
from portero.auth import token
from portero.auth.comparison import Comparison, compare
from portero.auth.evidence import Engines
from portero.auth.request import Request
from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.auth.view import ConversationView, Question
from portero.codecs.utterances import AudioSource, read_utterance
from portero.config.settings import Settings
from portero.config.sources import given, load
from portero.engines.cores import BlasLimit
from portero.errors import PorteroError

__all__ = ["Accounts", "Comparison", "Conversation", "Portero", "Question", "Settings"]

log = logging.getLogger(__name__)

_one_thread = BlasLimit().held


class Portero:
    """One site. Threads may share it."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
    ) -> None:
        """The state folder and the settings are those of the commands, unless they are passed."""
        folder = None if home is None else Path(home).expanduser().absolute()
        self.settings = load(folder) if settings is None else given(settings, folder)
        self._repository = AccountRepository.open(self.settings)
        self.accounts = Accounts(self._repository, self.settings)
        self._loading = threading.Lock()
        self._next_expiry = 0.0
        self._loaded: tuple[Services, Engines] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Settle the conversations that have expired, and free the models."""
        if self._loaded:
            self._conversations().expire()
        self._loaded = None

    def enrol(
        self,
        account: str,
        *,
        pin: str,
        consent: str,
        language: str | None = None,
        reference: str | None = None,
    ) -> "Conversation":
        """`consent` is your name for the terms that the person has agreed to."""
        return self._start(
            Request("enrol", account, pin, consent, language=language, reference=reference)
        )

    def verify(
        self, account: str, *, language: str | None = None, reference: str | None = None
    ) -> "Conversation":
        """One attempt. An account that is unknown or locked is asked the same, and then denied."""
        return self._start(Request("verify", account, language=language, reference=reference))

    def change_pin(
        self, account: str, *, pin: str, language: str | None = None, reference: str | None = None
    ) -> "Conversation":
        """Verify with the old PIN, then have the new one said three times."""
        return self._start(
            Request("change_pin", account, pin, language=language, reference=reference)
        )

    def add_occasion(
        self, account: str, *, code: str, language: str | None = None, reference: str | None = None
    ) -> "Conversation":
        """Add a recording to the voiceprint, with a code from `accounts.add_occasion`."""
        return self._start(
            Request("add_occasion", account, code=code, language=language, reference=reference)
        )

    @_one_thread()
    def compare(self, first: AudioSource, second: AudioSource) -> Comparison:
        """Whether two recordings are of one voice. Nothing is stored."""
        return compare(*self._engines(), first, second)

    def public_key(self) -> str:
        """In PEM. It checks the tokens of granted conversations."""
        return token.public_key(self._repository)

    @_one_thread()
    def _start(self, request: Request) -> "Conversation":
        conversations = self._conversations()
        conversations.expire()
        self._expire_records()
        return Conversation(conversations, conversations.start(request))

    def _expire_records(self) -> None:
        """Where no server runs, nothing else would remove what has been kept long enough."""
        with self._loading:
            if due := time.monotonic() >= self._next_expiry:
                self._next_expiry = time.monotonic() + DAY / 4
        if due:
            threading.Thread(target=self._expire, daemon=True).start()

    def _expire(self) -> None:
        try:
            expiry.expire(self._repository, self.settings)
        except PorteroError as error:
            log.warning("%s", error)

    def _conversations(self) -> StoredConversations:
        return StoredConversations(*self._engines())

    def _engines(self) -> tuple[Services, Engines]:
        """Loaded on first use, since managing accounts needs no models."""
        with self._loading:
            if self._loaded is None:
                engines = Engines.load(self.settings.decision)
                self._loaded = Services(self.settings, self._repository, engines.verifier), engines
            return self._loaded


class Conversation:
    """While there is an `ask`, pass the caller's speech to `answer`."""

    def __init__(self, conversations: StoredConversations, view: ConversationView) -> None:
        self._conversations, self._view = conversations, view
        self.id, self.reference = view.id, view.reference

    def __repr__(self) -> str:
        return f"<Conversation {self.id}: {self._view.outcome or 'open'}>"

    @property
    def ask(self) -> Question | None:
        return self._current().ask

    @property
    def outcome(self) -> str | None:
        """None until it is over."""
        outcome = self._current().outcome
        return outcome and str(outcome)

    @property
    def token(self) -> str | None:
        """A signed JWT, if the outcome is "granted"."""
        return self._current().token

    @_one_thread()
    def answer(self, audio: AudioSource) -> None:
        """A path, a file's bytes, or (samples, rate). If it cannot be used, `ask.text` says why."""
        self._view = self._conversations.answer(self.id, read_utterance(audio))

    def _current(self) -> ConversationView:
        """It may have expired, or a line may have taken it over."""
        if self._view.ask:
            self._view = self._conversations.get(self.id)
        return self._view


class Accounts:
    """What `portero accounts` does. The audit trail names the operator "python"."""

    def __init__(self, repository: AccountRepository, settings: Settings) -> None:
        self._repository, operator = repository, Operator(repository, settings, "python")
        self._operator = operator
        self.code, self.reset_pin, self.add_occasion = (
            operator.code,
            operator.reset_pin,
            operator.add_occasion,
        )
        self.unlock, self.erase, self.edit = operator.unlock, operator.erase, operator.edit
        self.suspend, self.resume = operator.suspend, operator.resume

    def add(self, number: str, *, label: str = "", phone: str = "") -> str:
        """Returns the code for enrolling by telephone. `Portero.enrol` needs none."""
        [code] = self._operator.add(NewAccount(number, label, phone))
        return code

    def get(self, number: str) -> Summary:
        return self._existing(number).summary(self._repository.clock())

    def audit(self, number: str) -> list[AuditEntry]:
        return list(self._repository.trail(self._existing(number).number))

    def __iter__(self) -> Iterator[Summary]:
        return (each.summary(self._repository.clock()) for each in self._repository.accounts())

    def _existing(self, number: str) -> Account:
        return self._repository.existing(self._operator.number_of(number))
