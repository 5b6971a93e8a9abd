"""The site's calls and alerts, across accounts."""

from portero.accounts.record import AuditEntry
from portero.accounts.repository import CALLS, Transaction


def log_call(transaction: Transaction, entry: AuditEntry, caller: str) -> None:
    """`entry` is the call's `call_ended`, and `caller` the number that it came from."""
    transaction.put(CALLS + entry.by, entry)


def log_alert(transaction: Transaction, entry: AuditEntry, caller: str) -> None:
    """The audit trail has it already."""
