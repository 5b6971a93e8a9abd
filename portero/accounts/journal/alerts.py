"""Alerts stay open until an analyst closes them with a note."""

from collections.abc import Sequence

from portero.accounts.journal.log import (
    JournalEntry,
    Log,
    Page,
    caller_key,
    caller_to_store,
    same_caller,
)
from portero.accounts.record import AuditEntry, Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.errors import BadInput

LONGEST_NOTE = 500


class Closing(Record):
    time: float
    by: str
    note: str


class Alert(JournalEntry):
    closed: Closing | None = None


OPEN, CLOSED = Log("open-alert", Alert), Log("closed-alert", Alert)


def log_alert(transaction: Transaction, entry: AuditEntry, caller: str) -> None:
    OPEN.put(
        transaction, None, Alert.of(entry, caller_to_store(transaction, entry.account, caller))
    )


def add_if_missing(transaction: Transaction, alert: Alert) -> None:
    """An alert that has been closed stays closed."""
    position = alert.position
    if CLOSED.has(transaction, position):
        return
    if alert.closed:
        OPEN.put(transaction, alert, None)
        CLOSED.put(transaction, None, alert)
    elif not OPEN.has(transaction, position):
        OPEN.put(transaction, None, alert)


def search(
    repository: AccountRepository,
    *,
    closed: bool = False,
    account: str = "",
    caller: str = "",
    after: str = "",
    limit: int = 50,
) -> Page[Alert]:
    return (CLOSED if closed else OPEN).find(
        repository,
        [("account", account), ("caller", caller_key(caller))],
        only=lambda alert: same_caller(alert.caller, caller),
        after=after,
        limit=limit,
    )


def close(repository: AccountRepository, by: str, positions: Sequence[str], note: str) -> int:
    """Returns how many of them were still open."""
    note = " ".join(note.split())
    if not (0 < len(note) <= LONGEST_NOTE and note.isprintable()):
        raise BadInput(f"say why in a note of 1 to {LONGEST_NOTE} printable characters")

    def close_one(transaction: Transaction, position: str) -> bool:
        if alert := OPEN.read(transaction.entries.get, position):
            closing = Closing(time=transaction.now, by=by, note=note)
            add_if_missing(transaction, alert.but(closed=closing))
            transaction.note("alert_closed", alert.account, call=alert.call, note=note)
        return alert is not None

    return repository.write(by, lambda it: sum(close_one(it, each) for each in positions))
