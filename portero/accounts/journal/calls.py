"""Every call that has ended, and the search among them."""

from collections.abc import Sequence
from typing import TypeAlias

from portero.accounts import layout
from portero.accounts.journal import counts
from portero.accounts.journal.log import (
    JournalEntry,
    Log,
    Page,
    Term,
    caller_key,
    caller_to_store,
    same_caller,
)
from portero.accounts.record import AuditEntry
from portero.accounts.repository import AccountRepository, Transaction

OutlineEntry: TypeAlias = tuple[float, str, str, str]
"""Seconds into the call, the step, what kind of thing happened, and a key to its text."""


class Call(JournalEntry):
    timeline: tuple[OutlineEntry, ...] = ()
    """It holds nothing that the caller said or keyed."""

    def detail(self, name: str) -> str:
        return str(self.details.get(name) or "")

    def terms(self) -> list[Term]:
        names = (self.call, self.detail("reference"), self.detail("sip_call_id"))
        return [
            *super().terms(),
            *(("reference", name) for name in names),
            ("outcome", self.detail("outcome")),
            ("caller alone", "" if self.account else caller_key(self.caller)),  # for erasure
        ]


CALLS = Log("call", Call)


def log_call(
    transaction: Transaction, entry: AuditEntry, caller: str, timeline: Sequence[OutlineEntry] = ()
) -> None:
    """`entry` is the call's `call_ended`, and `caller` the number that it came from."""
    transaction.put(layout.CALLS + entry.by, entry)
    call = Call.of(entry, caller_to_store(transaction, entry.account, caller))
    add(transaction, call.but(timeline=tuple(timeline)))


def add(transaction: Transaction, call: Call) -> None:
    CALLS.put(transaction, None, call)
    counts.add_later(transaction, call)


def search(
    repository: AccountRepository,
    *,
    account: str = "",
    caller: str = "",
    reference: str = "",
    outcome: str = "",
    since: float | None = None,
    until: float | None = None,
    after: str = "",
    limit: int = 50,
) -> Page[Call]:
    """A `reference` is a call's id, its SIP Call-ID, or the name that a program gave it."""
    terms = [
        ("reference", reference),
        ("account", account),
        ("caller", caller_key(caller)),
        ("outcome", outcome),
    ]
    return CALLS.find(
        repository,
        terms,
        only=lambda call: same_caller(call.caller, caller),
        since=since,
        until=until,
        after=after,
        limit=limit,
    )


def by_id(repository: AccountRepository, call_id: str) -> Call | None:
    found = CALLS.find(repository, [("reference", call_id)], only=lambda it: it.call == call_id)
    return next(iter(found.items), None)
