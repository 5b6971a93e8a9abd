"""Erasure, on request and when things expire."""

from collections.abc import Callable
from pathlib import Path

from portero.accounts.account import UNUSED_LIFE, Account
from portero.accounts.keys import Damaged
from portero.accounts.record import DAY, AuditEntry
from portero.accounts.repository import CALLS, SOURCES, AccountRepository, Transaction
from portero.config.settings import Settings

_CALL_LIFE = 30 * DAY


def erase(
    repository: AccountRepository,
    settings: Settings,
    by: str,
    number: str,
    *,
    only_if: Callable[[Account], bool] | None = None,
    event: str = "erased",
) -> bool:
    """Leave only the number and the audit trail. Returns False if `only_if` does not hold."""

    def blank(transaction: Transaction) -> bool:
        try:
            account: Account | None = transaction.existing(number)
        except Damaged:
            account = None  # nothing can be read of it, and still it must go
        if only_if and not (account and only_if(account)):
            return False
        left = Account(number=number, created=transaction.now, erased=transaction.now)
        transaction.save(
            account, left.but(open=account.open, created=account.created) if account else left
        )
        transaction.note(event, number)
        return True

    if not repository.write(by, blank):
        return False
    if ledger := _ledger(repository):
        with ledger.open("a") as file:
            print(number, repository.clock(), file=file)
    if settings.recordings.folder:
        for recording in settings.recordings.folder.glob(f"*-{number}-*.call"):
            recording.unlink(missing_ok=True)
    repository.vault.store.scrub()
    return True


def erasures(repository: AccountRepository) -> dict[str, float]:
    """When this host erased each account. It outlives the store, so that a restore honours it."""
    ledger = _ledger(repository)
    lines = ledger.read_text().splitlines() if ledger and ledger.exists() else []
    return {number: float(time) for number, time in map(str.split, lines)}


def expire(repository: AccountRepository, settings: Settings) -> None:
    """Erase unused voiceprints, and drop old recordings and notes of calls."""
    now = repository.clock()
    for number in repository.enrolled(before=now - UNUSED_LIFE):
        try:
            if (account := repository.account(number)) and _expired(account, now):
                erase(
                    repository,
                    settings,
                    "expiry",
                    number,
                    only_if=lambda each: _expired(each, now),
                    event="expired",
                )
        except Damaged:
            continue
    for prefix, life in ((CALLS, _CALL_LIFE), (SOURCES, DAY)):
        for key, value in repository.vault.items(prefix):
            if AuditEntry.model_validate_json(value).time < now - life:
                repository.vault.delete(key)
    if settings.recordings.folder:
        for recording in settings.recordings.folder.glob("*.call"):
            if recording.stat().st_mtime < now - settings.recordings.days * DAY:
                recording.unlink(missing_ok=True)


def _expired(account: Account, now: float) -> bool:
    return account.enrolment is not None and account.live_enrolment(now) is None


def _ledger(repository: AccountRepository) -> Path | None:
    return repository.home / "erasures.txt" if repository.home else None
