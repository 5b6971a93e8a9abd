"""Fills a state folder with a year of made-up calls, for benchmarks.back_office.

python -m benchmarks.large_site FOLDER [ACCOUNTS CALLS]
"""

import functools
import random
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from portero.accounts import journal, layout
from portero.accounts.journal import alerts, calls
from portero.accounts.keys import Keyring
from portero.accounts.record import DAY, AuditEntry, Details
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.sqlite import SqliteStore
from portero.accounts.store import Change
from portero.accounts.vault import Vault
from portero.simulation.audio import AudioRunner
from portero.simulation.load import generator

FIRST = 100_000
"""The first account's number. It is under attack, and has one call in 200."""
_BATCH = 1000
_OUTCOMES = {"granted": 82, "denied": 7, "incomplete": 7, "agent": 3, "enrolled": 1}
_TIMELINE = (
    (0.0, "menu", "portero", "menu agent_key"),
    (2.1, "menu", "caller", "keyed"),
    (2.1, "who", "portero", "ask_account"),
    (7.4, "who", "caller", "keyed"),
    (7.4, "pin", "portero", "ask_pin"),
    (12.9, "pin", "caller", "heard"),
    (12.9, "digits", "portero", "repeat"),
    (21.2, "digits", "caller", "heard"),
)


class _BulkStore(SqliteStore):
    """Neither durable nor safe beside another writer, and so much quicker to fill."""

    def commit(self, changes: Sequence[Change]) -> bool:
        self._db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000")
        with self._db:
            kept = ((key, new) for key, old, new in changes if new and new != old)
            self._db.executemany("REPLACE INTO entries VALUES (?, ?)", kept)
            gone = ((key,) for key, _, new in changes if new is None)
            self._db.executemany("DELETE FROM entries WHERE key = ?", gone)
        return True


def phone_of(number: int) -> str:
    return f"+34600{number}"


def fill(home: Path, accounts: int, total: int) -> None:
    store = _BulkStore(home / "portero.db")
    store._db.execute("PRAGMA journal_mode = OFF")
    repository = AccountRepository(Vault(store, Keyring(home / "portero.key")))
    journal.catch_up(repository)
    with AudioRunner(generator.SCRIPT, Path("bench")) as runner:
        original = runner.repository.existing("1").but(open=True)  # which keeps it out of cohorts
    for start in tqdm(range(FIRST, FIRST + accounts, _BATCH), "accounts"):
        numbers = range(start, min(start + _BATCH, FIRST + accounts))
        repository.copy_in([original.but(number=str(n), phones=(phone_of(n),)) for n in numbers])
    rng, end = random.Random(0), time.time()

    def write(start: int, transaction: Transaction) -> None:
        for count in range(start, min(start + _BATCH, total)):
            number = FIRST + (rng.randrange(accounts) if count % 200 else 0)
            _call(transaction, rng, number, count, end - 365 * DAY * (1 - count / total))

    for start in tqdm(range(0, total, _BATCH), "calls"):
        repository.write("", functools.partial(write, start))
        journal.catch_up(repository)


def _call(
    transaction: Transaction, rng: random.Random, number: int, count: int, when: float
) -> None:
    id, attacked = str(uuid.UUID(int=rng.getrandbits(128))), number == FIRST
    outcome = "denied" if attacked else rng.choices([*_OUTCOMES], [*_OUTCOMES.values()])[0]
    caller = phone_of(900_000 + rng.randrange(20) if attacked else number)
    reason = "wrong_voice" if outcome == "denied" else ""
    verdict: Details = {"llr": -5.1 if reason else 9.3, "threshold": 4.4, "reason": reason}

    def note(order: int, event: str, details: Details) -> AuditEntry:
        details = details | {"reference": f"order-{count}"}
        entry = AuditEntry(time=when, event=event, account=str(number), by=id, details=details)
        transaction.put(f"{layout.AUDIT}{number}/{int(when * 1e9):016x}{order:08x}", entry)
        return entry

    if outcome in ("granted", "denied"):
        note(0, "attempt", {})
        note(1, outcome, verdict)
    if reason and (attacked or rng.random() < 0.2):
        alerts.log_alert(transaction, note(2, "alert", verdict | {"likely": "impostor"}), caller)
    ending: Details = {
        "outcome": outcome,
        "language": rng.choice(("en", "es", "es", "es", "fr", "ca", "gl", "eu")),
        "last_step": "digits" if outcome in ("granted", "denied") else rng.choice(("who", "pin")),
        "seconds": 23.4,
    }
    timeline = (*_TIMELINE, (21.3, "judge", "verdict", f"{outcome} {reason}"))
    ended = calls.Call.of(note(3, "call_ended", ending | verdict), caller)
    calls.add(transaction, ended.but(timeline=tuple(timeline)))


if __name__ == "__main__":
    fill(Path(sys.argv[1]), *map(int, sys.argv[2:] or (100_000, 1_000_000)))
