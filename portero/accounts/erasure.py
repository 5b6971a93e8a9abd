"""Erasure, on request and when things expire."""

from pathlib import Path

from portero.accounts.book import CALLS, SOURCES, Book, Page
from portero.accounts.keys import Damaged
from portero.accounts.overlay import Overlay
from portero.accounts.record import DAY, UNUSED_LIFE, Account, Entry
from portero.config.settings import Settings
from portero.config.sources import home

_CALL_LIFE = 30 * DAY


def erase(
    book: Book, settings: Settings, by: str, number: str, *, if_expired: bool = False
) -> None:
    """Leave only the number and the audit trail."""

    def blank(page: Page) -> bool:
        try:
            account: Account | None = page.existing(number)
        except Damaged:
            account = None  # nothing can be read of it, and still it must go
        if if_expired and not (account and _expired(account, page.now)):
            return False
        left = Account(number=number, created=page.now, erased=page.now)
        page.save(
            account, left.but(open=account.open, created=account.created) if account else left
        )
        page.note("expired" if if_expired else "erased", number)
        return True

    if not book.write(by, blank):
        return
    if ledger := _ledger(book):
        with ledger.open("a") as file:
            print(number, book.clock(), file=file)
    if settings.recordings.folder:
        for recording in settings.recordings.folder.glob(f"*-{number}-*.call"):
            recording.unlink(missing_ok=True)
    book.vault.store.scrub()


def erasures(book: Book) -> dict[str, float]:
    """When this host erased each account. It outlives the store, so that a restore honours it."""
    ledger = _ledger(book)
    lines = ledger.read_text().splitlines() if ledger and ledger.exists() else []
    return {number: float(time) for number, time in map(str.split, lines)}


def expire(book: Book, settings: Settings) -> None:
    """Erase unused voiceprints, and drop old recordings and notes of calls."""
    now = book.clock()
    for number in book.enrolled(before=now - UNUSED_LIFE):
        try:
            if (account := book.account(number)) and _expired(account, now):
                erase(book, settings, "expiry", number, if_expired=True)
        except Damaged:
            continue
    for prefix, life in ((CALLS, _CALL_LIFE), (SOURCES, DAY)):
        for key, value in book.vault.items(prefix):
            if Entry.model_validate_json(value).time < now - life:
                book.vault.delete(key)
    if settings.recordings.folder:
        for recording in settings.recordings.folder.glob("*.call"):
            if recording.stat().st_mtime < now - settings.recordings.days * DAY:
                recording.unlink(missing_ok=True)


def _expired(account: Account, now: float) -> bool:
    return account.enrolment is not None and account.live_enrolment(now) is None


def _ledger(book: Book) -> Path | None:
    real = book.vault.keyring.path and not isinstance(book.vault.store, Overlay)
    return home() / "erasures.txt" if real else None
