"""Removes what has been kept for long enough, by the time that the site has seen pass."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import suppress

from portero.accounts import erasure, journal
from portero.accounts.account import UNUSED_LIFE, Account
from portero.accounts.keys import Damaged
from portero.accounts.layout import AUDIT, CALLS, SOURCES
from portero.accounts.pacing import batched
from portero.accounts.record import DAY, AuditEntry, Record
from portero.accounts.repository import AccountRepository, written_at
from portero.accounts.site_time import SiteTime
from portero.accounts.vault import warn
from portero.accounts.watchlist import Watchlist
from portero.config.settings import Settings
from portero.private_files import remove_abandoned

_CALL_LIFE = 30 * DAY
_BATCH = 200

log = logging.getLogger(__name__)


class _Dated(Record):
    time: float
    account: str = ""


def expire(repository: AccountRepository, settings: Settings) -> None:
    """Unused and watched voiceprints, and old recordings, notes of calls and audit entries."""
    time = repository.site_time()
    if time.doubt:
        log.warning("%s", time.doubt)
    _recordings(repository, settings, time)
    _voiceprints(repository, settings, time)
    Watchlist(repository, settings.watchlist.days).expire()
    old = itertools.chain(_old_notes(repository, time), _old_trail(repository, settings, time))
    for keys in batched(old, _BATCH):
        repository.vault.delete(*keys)
    if days := settings.store.audit_days:
        journal.expire(repository, lambda when: time.has_passed(when, days * DAY))
    erasure.resume(repository, settings)


def _recordings(repository: AccountRepository, settings: Settings, time: SiteTime) -> None:
    if folder := settings.recordings.folder:
        for path in folder.glob("*.call"):
            with suppress(FileNotFoundError):
                old = time.has_passed(path.stat().st_mtime, settings.recordings.days * DAY)
                numbers = erasure.accounts_in(path)
                if old and not any(_is_suspended(repository, number) for number in numbers):
                    path.unlink()
        remove_abandoned(folder, "*.call.*")


def _is_suspended(repository: AccountRepository, number: str) -> bool:
    with suppress(Damaged):
        return bool((account := repository.account(number)) and account.suspended)
    return False


def _voiceprints(repository: AccountRepository, settings: Settings, time: SiteTime) -> None:
    def unused(account: Account) -> bool:
        enrolment = None if account.suspended else account.enrolment
        return bool(enrolment and time.has_passed(enrolment.last_used, UNUSED_LIFE))

    count = sum(
        erasure.erase(
            repository,
            settings,
            "expiry",
            number,
            only_if=unused,
            event=erasure.EXPIRED,
            finish=False,
        )
        for number in repository.enrolled(before=time.confirmed - UNUSED_LIFE)
    )
    if count:
        log.warning("erased %d voiceprints that had not been used for three years", count)


def _old_notes(repository: AccountRepository, time: SiteTime) -> Iterator[str]:
    for prefix, life in ((CALLS, _CALL_LIFE), (SOURCES, DAY)):
        for key, value in repository.vault.items(prefix):
            note = _Dated.model_validate_json(value)
            if time.has_passed(note.time, life) and not _is_suspended(repository, note.account):
                yield key


def _old_trail(repository: AccountRepository, settings: Settings, time: SiteTime) -> Iterator[str]:
    if settings.store.audit_days is None:
        return
    life = settings.store.audit_days * DAY
    for key, sealed in repository.vault.sealed(AUDIT):
        try:
            if time.has_passed(written_at(key), life):  # saves opening most of them
                entry = AuditEntry.model_validate_json(repository.vault.keyring.open(key, sealed))
                if time.has_passed(entry.time, life) and not _is_needed(repository, entry):
                    yield key
        except (Damaged, ValueError):
            warn(Damaged(f"{key} or its account is damaged, so it is kept"))


def _is_needed(repository: AccountRepository, entry: AuditEntry) -> bool:
    """The proof of consent lasts as long as the voiceprint, and a suspended account keeps all."""
    account = repository.account(entry.account)
    if account is None:
        return False
    return account.suspended or bool(account.enrolment and "consent" in entry.details)
