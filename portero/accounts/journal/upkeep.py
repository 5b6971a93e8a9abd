"""What erasure, retention, a restore and an upgrade do to the journal."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from portero.accounts.journal import alerts, calls, counts
from portero.accounts.journal.alerts import CLOSED, OPEN, Alert
from portero.accounts.journal.calls import CALLS, Call
from portero.accounts.journal.log import JournalEntry, Log, caller_key, time_of
from portero.accounts.keys import Damaged
from portero.accounts.layout import AUDIT, JOURNAL_INDEX
from portero.accounts.pacing import batched, paced
from portero.accounts.record import AuditEntry
from portero.accounts.repository import AccountRepository, Transaction

_LOGS: tuple[Log[Any], ...] = (CALLS, OPEN, CLOSED)
_READ_UP_TO, _ALL_READ = JOURNAL_INDEX + "trail-read", b"all"
_TO_FORGET = JOURNAL_INDEX + "forget/"
_BATCH = 50  # records in one write, which calls wait behind
_TRAIL_BATCH = 200


def catch_up(repository: AccountRepository) -> None:
    """For a server to call every few seconds. Safe on several hosts at once."""
    for _ in paced(itertools.chain(_read_trail(repository), counts.adding_up(repository))):
        pass


def forget_callers(repository: AccountRepository, number: str, before: float) -> None:
    """Remove the callers' numbers from an account's calls and alerts, up to its erasure.

    They also go from the calls that those numbers made without reaching any account.
    """
    seen = {""}

    def forget(log: Log[Any], transaction: Transaction, position: str) -> None:
        try:
            record = log.read(transaction.entries.get, position)
        except Damaged:  # the number may still be in it
            transaction.entries.put(log.prefix + position, None)
        else:
            if record and record.caller:
                log.put(transaction, record, record.but(caller=""))

    def earlier(log: Log[Any], field: str, value: str) -> Iterable[str]:
        return (it for it in log.positions(repository, (field, value)) if time_of(it) <= before)

    for position in earlier(CALLS, "account", number):
        with suppress(Damaged):
            call = CALLS.read(repository.vault.get, position)
            if call and (key := caller_key(call.caller)) not in seen:
                seen.add(key)
                alone = earlier(CALLS, "caller alone", key)
                repository.write_each("", alone, functools.partial(forget, CALLS), _BATCH)
    for log in _LOGS:
        own = earlier(log, "account", number)
        repository.write_each("", own, functools.partial(forget, log), _BATCH)


def expire(repository: AccountRepository, is_old: Callable[[float], bool]) -> None:
    """Old calls and closed alerts go, but for those of suspended accounts. Daily counts stay."""

    def remove(log: Log[Any], transaction: Transaction, position: str) -> None:
        with suppress(Damaged):
            if record := log.read(transaction.entries.get, position):
                account = repository.account(record.account)
                if not (account and account.suspended):
                    log.put(transaction, record, None)

    for log in (CALLS, CLOSED):
        positions = (key.removeprefix(log.prefix) for key, _ in repository.vault.sealed(log.prefix))
        old = (position for position in positions if is_old(time_of(position)))
        repository.write_each("", old, functools.partial(remove, log), _BATCH)


def restore(transaction: Transaction, key: str, value: bytes) -> None:
    """Take one of a backup's records, if it is missing. The accounts must have come first."""
    kind = Call if key.startswith(CALLS.prefix) else Alert
    record = kind.model_validate_json(value)
    _add_if_missing(transaction, record)
    with suppress(Damaged):
        account = transaction.repository.account(record.account) if record.caller else None
        if account and record.time <= account.erased:
            transaction.entries.put(_TO_FORGET + account.number, str(account.erased).encode())


def after_restore(repository: AccountRepository) -> None:
    for key, erased in repository.vault.items(_TO_FORGET):
        forget_callers(repository, key.removeprefix(_TO_FORGET), float(erased))
        repository.vault.delete(key)
    repository.vault.delete(_READ_UP_TO)  # the backup may be of format 1


def _read_trail(repository: AccountRepository) -> Iterator[None]:
    """Format 1 kept calls and alerts in the audit trail alone. It is read through once."""
    vault, start = repository.vault, b""
    with suppress(Damaged):
        start = vault.get(_READ_UP_TO) or b""
    if start == _ALL_READ:
        return

    def copy(batch: list[tuple[str, bytes]], transaction: Transaction) -> None:
        for entry in (AuditEntry.model_validate_json(value) for _, value in batch):
            if entry.event in ("call_ended", "alert"):
                _add_if_missing(transaction, (Alert if entry.event == "alert" else Call).of(entry))
        reached = batch[-1][0].removeprefix(AUDIT).encode() if batch else _ALL_READ
        transaction.entries.put(_READ_UP_TO, reached)

    for batch in batched(vault.items(AUDIT, start.decode()), _TRAIL_BATCH):
        yield repository.write("", functools.partial(copy, batch))
    repository.write("", functools.partial(copy, []))


def _add_if_missing(transaction: Transaction, record: JournalEntry) -> None:
    if isinstance(record, Alert):
        alerts.add_if_missing(transaction, record)
    elif isinstance(record, Call) and not CALLS.has(transaction, record.position):
        calls.add(transaction, record)
