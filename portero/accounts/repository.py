"""Typed access to the site's records: accounts, their indexes, and the audit trail."""

import functools
import hashlib
import hmac
import math
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

from portero.accounts.account import Account
from portero.accounts.keys import Damaged
from portero.accounts.record import AuditEntry
from portero.accounts.vault import Vault, VaultTransaction
from portero.config.settings import Settings
from portero.errors import NoSuchAccount, PorteroError

ACCOUNTS, AUDIT, OUTBOX = "account/", "audit/", "outbox/"
CALLS, SOURCES = "call/", "source/"
SECRETS = "secret/"
_ENROLLED, _PHONES = "enrolled/", "phone/"

T = TypeVar("T")


class AccountRepository:
    def __init__(
        self, vault: Vault, clock: Callable[[], float] = time.time, home: Path | None = None
    ) -> None:
        """`home` is the state folder. A temporary store has none."""
        self.vault, self.clock, self.home = vault, clock, home

    @classmethod
    def open(cls, settings: Settings, clock: Callable[[], float] = time.time) -> Self:
        return cls(Vault.open(settings), clock, settings.home)

    def write(self, by: str, work: Callable[["Transaction"], T]) -> T:
        """Make changes and note them in the audit trail, in one write."""
        return self.vault.transact(lambda entries: work(Transaction(self, entries, by)))

    def copy_in(self, accounts: Sequence[Account]) -> None:
        """For a temporary store. Nothing is added to the audit trail."""

        def save(transaction: Transaction) -> None:
            for account in accounts:
                transaction.save(None, account)

        self.write("", save)

    def account(self, number: str) -> Account | None:
        return _account(self.vault.get(ACCOUNTS + number))

    def existing(self, number: str) -> Account:
        return _found(self.account(number), number)

    def accounts(
        self, start: str = "", on_damage: Callable[[Damaged], None] | None = None
    ) -> Iterator[Account]:
        """A damaged record raises, unless `on_damage` takes it."""
        for key, sealed in self.vault.sealed(ACCOUNTS, start):
            try:
                yield Account.model_validate_json(self.vault.keyring.open(key, sealed))
            except Damaged as error:
                if on_damage is None:
                    raise
                on_damage(error)

    def enrolled(self, before: float = math.inf) -> Iterator[str]:
        """The numbers of enrolled accounts, shuffled but always in the same order."""
        entries = (value.decode().split() for _, value in self.vault.items(_ENROLLED))
        return (number for number, since in entries if float(since) < before)

    def tied_to(self, phone: str) -> str:
        return (self.vault.get(self.phone_key(phone)) or b"").decode() if phone else ""

    def trail(self, account: str) -> Iterator[AuditEntry]:
        entries = self.vault.items(f"{AUDIT}{account}/")
        return (AuditEntry.model_validate_json(value) for _, value in entries)

    def call(self, call_id: str) -> AuditEntry | None:
        value = self.vault.get(CALLS + call_id)
        return AuditEntry.model_validate_json(value) if value else None

    def secret(self, name: str) -> bytes:
        """32 random bytes that every host of the site shares, made on first use."""

        def get_or_make(entries: VaultTransaction) -> bytes:
            if (value := entries.get(SECRETS + name)) is None:
                entries.put(SECRETS + name, value := secrets.token_bytes(32))
            return value

        return self.vault.transact(get_or_make)

    def alias(self, text: str) -> str:
        """Stands for a text in a key, where it would be in the clear."""
        return hmac.digest(self._alias_key, text.encode(), "sha256")[:16].hex()

    def phone_key(self, phone: str) -> str:
        return _PHONES + self.alias(phone.lstrip("+"))

    @functools.cached_property
    def _alias_key(self) -> bytes:
        return self.secret("alias")


class Transaction:
    """Changes that are stored together or not at all."""

    def __init__(self, repository: AccountRepository, entries: VaultTransaction, by: str) -> None:
        self.repository, self.entries, self.by = repository, entries, by
        self.now = repository.clock()

    def account(self, number: str) -> Account | None:
        return _account(self.entries.get(ACCOUNTS + number))

    def existing(self, number: str) -> Account:
        return _found(self.account(number), number)

    def save(self, before: Account | None, account: Account, changed: float = 0) -> None:
        """Keep the account, and the indexes to it."""
        account = account.but(changed=changed or self.now)
        number, put = account.number.encode(), self.entries.put
        put(ACCOUNTS + account.number, account.model_dump_json().encode())
        if before is None or bool(before.enrolment) != bool(account.enrolment):
            since = account.enrolment and b"%s %d" % (number, account.enrolment.consented)
            put(_ENROLLED + shuffled(account.number), since or None)
        if before and before.phone and before.phone != account.phone:
            put(self.repository.phone_key(before.phone), None)
        if account.phone and (before is None or before.phone != account.phone):
            other = self.entries.get(self.repository.phone_key(account.phone))
            if other not in (None, number):
                raise PorteroError(f"the phone {account.phone} is tied to account {other.decode()}")
            put(self.repository.phone_key(account.phone), number)

    def note(self, event: str, account: str, **details: str | float | bool | None) -> AuditEntry:
        entry = AuditEntry(time=self.now, event=event, account=account, by=self.by, details=details)
        self.put(f"{AUDIT}{account}/{_in_order()}", entry)
        return entry

    def post(self, entry: AuditEntry) -> None:
        """Leave it for the webhook."""
        self.put(OUTBOX + _in_order(), entry)

    def put(self, key: str, entry: AuditEntry) -> None:
        self.entries.put(key, entry.model_dump_json().encode())


def shuffled(number: str) -> str:
    """Sorts accounts into an order that looks random, so that the first make a fair sample."""
    return hashlib.sha256(number.encode()).hexdigest()[:24]


def _account(value: bytes | None) -> Account | None:
    return Account.model_validate_json(value) if value else None


def _found(account: Account | None, number: str) -> Account:
    if account is None:
        raise NoSuchAccount(number)
    return account


def _in_order() -> str:
    return f"{time.time_ns():016x}{secrets.token_hex(4)}"
