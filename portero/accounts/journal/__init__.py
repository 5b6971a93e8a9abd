"""The site's calls and alerts, across accounts.

A call writes only keys of its own, so calls never conflict here. `catch_up` adds them to the daily
counts afterwards.
"""

from portero.accounts.journal.alerts import log_alert
from portero.accounts.journal.calls import log_call
from portero.accounts.journal.upkeep import after_restore, catch_up, expire, forget_callers, restore

__all__ = [
    "after_restore",
    "catch_up",
    "expire",
    "forget_callers",
    "log_alert",
    "log_call",
    "restore",
]
