"""Typed access to the site's records: accounts, their indexes, and the audit trail."""

import functools
import hashlib
import hmac
import itertools
import math
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from portero.accounts.account import Account
from portero.accounts.keys import Damaged
from portero.accounts.layout import ACCOUNTS, AUDIT, CALLS, CLOCK, ENROLLED, OUTBOX, PHONES, SECRETS
from portero.accounts.new_account import padded
from portero.accounts.pacing import batched
from portero.accounts.phones import spellings
from portero.accounts.record import AuditEntry
from portero.accounts.site_time import TICK, SiteTime
from portero.accounts.vault import OnDamage, Vault, VaultTransaction, warn
from portero.config.settings import DialogueSettings, Settings
from portero.errors import NoSuchAccount

_SAMPLE = 200

S = TypeVar("S")
T = TypeVar("T")


class AccountRepository:
    def __init__(
        self, vault: Vault, clock: Callable[[], float] = time.time, home: Path | None = None
    ) -> None:
        """`home` is the state folder. A temporary store has none, and its clock is believed."""
        self.vault, self.clock, self.home = vault, clock, home
        self._time: SiteTime | None = None

    @classmethod
    def open(cls, settings: Settings, clock: Callable[[], float] = time.time) -> Self:
        return cls(Vault.open(settings), clock, settings.home)

    def write(self, by: str, work: Callable[["Transaction"], T]) -> T:
        """Make changes and note them in the audit trail, in one write."""
        known = self._time
        if known is None or abs(self.clock() - known.seen) > TICK:
            known = self.site_time()
        return self.vault.transact(lambda entries: work(Transaction(self, entries, by, known)))

    def write_each(
        self, by: str, items: Iterable[S], work: Callable[["Transaction", S], T], at_once: int
    ) -> list[T]:
        """Long work, in writes that are short enough for calls to wait behind."""

        def do(batch: list[S], transaction: Transaction) -> list[T]:
            return [work(transaction, each) for each in batch]

        done = (self.write(by, functools.partial(do, batch)) for batch in batched(items, at_once))
        return list(itertools.chain.from_iterable(done))

    def note(
        self, by: str, event: str, account: str = "", **details: str | float | bool | None
    ) -> AuditEntry:
        """An entry of the audit trail that goes with no other change."""
        return self.write(by, lambda transaction: transaction.note(event, account, **details))

    def site_time(self) -> SiteTime:
        """Compare the clock with the time that the site has seen pass. Every write does so too."""
        now = self.clock()

        def advance(entries: VaultTransaction) -> SiteTime:
            try:
                stored = entries.get(CLOCK)
            except Damaged:
                stored = None
            last = SiteTime.model_validate_json(stored) if stored else self._last_active(now)
            known = last.at(now)
            if not stored or abs(now - last.seen) > TICK:
                entries.put(CLOCK, known.model_dump_json().encode())
            return known

        self._time = (
            self.vault.transact(advance, apart=True) if self.home else SiteTime.certain(now)
        )
        return self._time

    def confirm_clock(self, by: str) -> None:
        """Take an operator's word that the clock is right."""

        def confirm(transaction: Transaction) -> None:
            known = self.site_time().but(confirmed=transaction.now)
            transaction.entries.put(CLOCK, known.model_dump_json().encode())
            transaction.note("clock_confirmed", "")

        self.write(by, confirm)
        self._time = None

    def copy_in(self, accounts: Sequence[Account]) -> None:
        """For a temporary store. Nothing is added to the audit trail."""

        def save(transaction: Transaction) -> None:
            for account in accounts:
                transaction.save(None, account)

        self.write("", save)

    def number_of(self, typed: str, dialogue: DialogueSettings) -> str:
        """With its leading zeros, unless an account was stored without them."""
        whole = padded(typed, dialogue)
        return typed if whole == typed or self.vault.store.read(ACCOUNTS + typed) else whole

    def account(self, number: str) -> Account | None:
        return _account(self.vault.get(ACCOUNTS + number))

    def existing(self, number: str) -> Account:
        return _found(self.account(number), number)

    def accounts(self, start: str = "", on_damage: OnDamage | None = None) -> Iterator[Account]:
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
        entries = (value.decode().split() for _, value in self.vault.items(ENROLLED))
        return (number for number, since in entries if float(since) < before)

    def tied_to(self, caller: str, country: str | None = None) -> str:
        """The account that a caller's number picks. One that several accounts share picks none."""
        try:
            numbers = self.with_phone(caller, country)
        except Damaged as damage:
            warn(damage)  # the caller can still key their account
            return ""
        return numbers.pop() if len(numbers) == 1 else ""

    def with_phone(self, phone: str, country: str | None) -> set[str]:
        entries = (self.vault.get(self.phone_key(each)) for each in spellings(phone, country))
        return set(b" ".join(filter(None, entries)).decode().split())

    def trail(self, account: str, on_damage: OnDamage = warn) -> Iterator[AuditEntry]:
        entries = self.vault.items(f"{AUDIT}{account}/", on_damage=on_damage)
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

        # In a write of its own, or a transaction that then failed would lose a secret in use.
        return self.vault.transact(get_or_make, apart=True)

    def alias(self, text: str) -> str:
        """A keyed hash, for a text that must not show in the store's unsealed keys."""
        return hmac.digest(self._alias_key, text.encode(), "sha256")[:16].hex()

    def phone_key(self, phone: str) -> str:
        return PHONES + self.alias(phone.lstrip("+"))

    @functools.cached_property
    def _alias_key(self) -> bytes:
        return self.secret("alias")

    def _last_active(self, now: float) -> SiteTime:
        """A store of format 1 has no site time, so take the latest in a sample of its records."""
        times = [
            *(each.changed for each in itertools.islice(self.accounts("", warn), _SAMPLE)),
            *(
                AuditEntry.model_validate_json(value).time
                for _, value in itertools.islice(self.vault.items(CALLS), 10 * _SAMPLE)
            ),
        ]
        return SiteTime.certain(max(times, default=now))


class Transaction:
    """Changes that are stored together or not at all."""

    def __init__(
        self, repository: AccountRepository, entries: VaultTransaction, by: str, time: SiteTime
    ) -> None:
        self.repository, self.entries, self.by, self.time = repository, entries, by, time
        self.now = repository.clock()

    def account(self, number: str) -> Account | None:
        return _account(self.entries.get(ACCOUNTS + number))

    def existing(self, number: str) -> Account:
        return _found(self.account(number), number)

    def save(self, before: Account | None, account: Account, changed: float = 0) -> Account:
        """Keep the account, and the indexes to it. Returns it as it was kept."""
        old, new = before and before.enrolment, account.enrolment
        if new and not changed and new.last_used != (old and old.last_used):
            # A clock that is behind must not make a voiceprint look unused.
            last_used = max(new.last_used, self.time.confirmed)
            account = account.but(enrolment=new.but(last_used=last_used))
        later = math.nextafter(before.changed, math.inf) if before else 0
        account = account.but(changed=changed or max(self.now, later))
        self.entries.put(ACCOUNTS + account.number, account.model_dump_json().encode())
        if before is None or before.phones != account.phones or bool(old) != bool(new):
            for phone in before.phones if before else ():
                self.untie(self.repository.phone_key(phone), account.number)
            self.index(account)
        return account

    def index(self, account: Account) -> None:
        number, enrolment = account.number.encode(), account.enrolment
        since = b"%s %d" % (number, enrolment.consented) if enrolment else None
        self.entries.put(ENROLLED + shuffled(account.number), since)
        for key in map(self.repository.phone_key, account.phones):
            self.entries.put(key, b" ".join(sorted(self._tied(key) | {number})))

    def untie(self, key: str, number: str) -> None:
        """Take an account out of one entry of the index of phones."""
        self.entries.put(key, b" ".join(sorted(self._tied(key) - {number.encode()})) or None)

    def untie_all(self, number: str) -> None:
        """For a damaged record, which cannot say what phones it had."""
        for key, numbers in self.repository.vault.items(PHONES):
            if number.encode() in numbers.split():
                self.untie(key, number)

    def note(self, event: str, account: str, **details: str | float | bool | None) -> AuditEntry:
        entry = AuditEntry(time=self.now, event=event, account=account, by=self.by, details=details)
        self.put(f"{AUDIT}{account}/{_in_order()}", entry)
        return entry

    def post(self, entry: AuditEntry) -> None:
        """Leave it for the webhook."""
        self.put(OUTBOX + _in_order(), entry)

    def put(self, key: str, entry: AuditEntry) -> None:
        self.entries.put(key, entry.model_dump_json().encode())

    def _tied(self, key: str) -> set[bytes]:
        with suppress(Damaged):
            return set((self.entries.get(key) or b"").split())
        return set()


def shuffled(number: str) -> str:
    """Sorts accounts into an order that looks random, so that the first make a fair sample."""
    return hashlib.sha256(number.encode()).hexdigest()[:24]


def _account(value: bytes | None) -> Account | None:
    return Account.model_validate_json(value) if value else None


def _found(account: Account | None, number: str) -> Account:
    if account is None:
        raise NoSuchAccount(number)
    return account


def written_at(key: str) -> float:
    """When an entry of the trail or the outbox was made."""
    return int(key.rpartition("/")[2][:16], 16) / 1e9


def _in_order() -> str:
    return f"{time.time_ns():016x}{secrets.token_hex(4)}"
