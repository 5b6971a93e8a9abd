"""Slows down a source of calls that is denied again and again.

It is never refused, since callers' numbers can be forged.
"""

from portero.accounts.keys import Damaged
from portero.accounts.layout import SOURCES
from portero.accounts.record import AuditEntry
from portero.accounts.repository import Transaction

_FREE_DENIALS = 12
_MEMORY, _LONGEST_DELAY = 600, 30  # seconds


class Throttle:
    def __init__(self, source: str) -> None:
        """`source` is a caller's number and address."""
        self._source = source

    def delay(self, transaction: Transaction) -> float:
        """Seconds for which its calls wait before the greeting."""
        return min(2 * max(self._denials(transaction) - _FREE_DENIALS, 0), _LONGEST_DELAY)

    def count_denial(self, transaction: Transaction) -> None:
        count = self._denials(transaction) + 1
        entry = AuditEntry(
            time=transaction.now, event="denials", by=transaction.by, details={"count": count}
        )
        transaction.put(self._key(transaction), entry)

    def _denials(self, transaction: Transaction) -> int:
        try:
            value = transaction.entries.get(self._key(transaction))
        except Damaged:
            return 0  # the next denial replaces it
        last = AuditEntry.model_validate_json(value) if value else None
        return (
            int(last.details["count"] or 0) if last and transaction.now < last.time + _MEMORY else 0
        )

    def _key(self, transaction: Transaction) -> str:
        return SOURCES + transaction.repository.alias(self._source)
