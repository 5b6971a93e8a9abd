"""Erasure. The record goes in one write, which also notes that its traces have still to go.

The traces are recordings, callers' numbers in the journal, and old copies in the store's own files.
The note stays until they are gone, so an erasure that is cut short is taken up again.
"""

import functools
import logging
import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from portero.accounts import journal
from portero.accounts.account import Account
from portero.accounts.erasure_log import ErasureLog
from portero.accounts.keys import Damaged
from portero.accounts.layout import CONVERSATIONS, CONVERSATIONS_OF, ERASING
from portero.accounts.record import Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.vault import VaultTransaction
from portero.config.settings import Settings
from portero.errors import PorteroError, StoreDown
from portero.private_files import remove_abandoned

EXPIRED = "expired"
"""The event of an erasure that nobody asked for. A restore may undo that kind."""

log = logging.getLogger(__name__)


class Unfinished(StoreDown):
    """An account's record is erased, and some of its traces are not, as yet."""


class _Pending(Record):
    number: str
    changed: float
    requested: bool


def erase(
    repository: AccountRepository,
    settings: Settings,
    by: str,
    number: str,
    *,
    only_if: Callable[[Account], bool] | None = None,
    event: str = "erased",
    finish: bool = True,
) -> bool:
    """Leave only the number and the audit trail. Returns False if `only_if` does not hold.

    With `finish`, a short try is made at the traces, and the log says if some are left to `resume`.
    """
    decided = False

    def blank(transaction: Transaction) -> bool:
        nonlocal decided
        try:
            account: Account | None = transaction.existing(number)
        except Damaged:
            account = None  # nothing can be read of it, and still it must go
        decided = not only_if or bool(account and only_if(account))
        if decided:
            _blank(transaction, number, account, event)
            if finish:
                transaction.entries.afterwards.append(lambda: try_to_resume(repository, settings))
        return decided

    try:
        return repository.write(by, blank)
    except StoreDown:
        if not settings.recordings.folder or (only_if and not decided):
            raise
    # The disk may be full, and then the recordings are what can make room.
    repository.existing(number)
    _remove_recordings(settings, {number: math.inf})
    try:
        return repository.write(by, blank)
    except StoreDown as error:
        raise StoreDown(f"{error}. Only the recordings of {number} are erased; try again") from None


def unfinished(repository: AccountRepository) -> list[str]:
    return [key.removeprefix(ERASING) for key, _ in repository.vault.sealed(ERASING)]


def resume(repository: AccountRepository, settings: Settings, seconds: float = 120) -> None:
    """Remove the traces of erased accounts, or raise `Unfinished`. Quick if there are none."""
    vault, erasures = repository.vault, ErasureLog(repository.home)
    erasures.make_private()
    if not (notes := dict(vault.items(ERASING))):
        return
    pending = [_Pending.model_validate_json(value) for value in notes.values()]
    steps: list[Callable[[], object]] = [
        lambda: _remove_earlier_recordings(repository, settings, pending),
        lambda: _record(erasures, pending),
        *(
            functools.partial(journal.forget_callers, repository, it.number, it.changed)
            for it in pending
        ),
        lambda: vault.store.scrub(seconds),
    ]
    problems = [problem for step in steps if (problem := _failure(step))]
    if problem := next(iter(problems), "") or _failure(
        lambda: vault.transact(functools.partial(_close, notes))
    ):
        more = f" and {len(pending) - 1} more" if len(pending) > 1 else ""
        raise Unfinished(
            f"the erasure of account {pending[0].number}{more} is not finished: {problem}. The"
            " record is gone; `serve`, or the next command that changes accounts, removes the rest"
        )


def try_to_resume(repository: AccountRepository, settings: Settings) -> None:
    """A short try that only warns, so that it does not hold up another task."""
    try:
        resume(repository, settings, seconds=2)
    except Unfinished as error:
        log.warning("%s", error)


def accounts_in(recording: Path) -> list[str]:
    """A recording's name has each of them between dashes."""
    return re.findall(r"-(\d+)(?=-)", recording.name)


def _blank(transaction: Transaction, number: str, account: Account | None, event: str) -> None:
    left = Account(number=number, created=transaction.now, erased=transaction.now)
    if account:
        left = left.but(open=account.open, created=account.created, suspended=account.suspended)
    else:
        transaction.untie_all(number)
    left = transaction.save(account, left)
    transaction.note(event, number)
    entries, index = transaction.entries, f"{CONVERSATIONS_OF}{number}/"
    for key, _ in transaction.repository.vault.sealed(index):
        entries.put(key, None)
        entries.put(CONVERSATIONS + key.removeprefix(index), None)
    pending = _Pending(number=number, changed=left.changed, requested=event != EXPIRED)
    entries.put(ERASING + number, pending.model_dump_json().encode())


def _record(erasures: ErasureLog, pending: Iterable[_Pending]) -> None:
    known: dict[str, float] = {}
    with suppress(PorteroError):  # a bad line must not keep this erasure out
        known = erasures.read()
    new = (each for each in pending if each.requested and each.changed > known.get(each.number, 0))
    erasures.add({each.number: each.changed for each in new})


def _remove_earlier_recordings(
    repository: AccountRepository, settings: Settings, pending: Iterable[_Pending]
) -> None:
    """An account may have enrolled again while its erasure waited."""
    before = {each.number: math.inf for each in pending}
    for number in before:
        with suppress(Damaged):
            if (account := repository.account(number)) and account.enrolment:
                before[number] = account.enrolment.consented
    _remove_recordings(settings, before)


def _remove_recordings(settings: Settings, before: dict[str, float]) -> None:
    """Those of each account that were made before its time."""
    if (folder := settings.recordings.folder) and folder.exists():
        for path in folder.iterdir():  # `glob` would say nothing of a folder that it cannot read
            times = [before[number] for number in accounts_in(path) if number in before]
            with suppress(FileNotFoundError):
                if times and path.suffix == ".call" and path.stat().st_mtime < max(times):
                    path.unlink()
        remove_abandoned(folder, "*.call.*")


def _close(notes: dict[str, bytes], entries: VaultTransaction) -> None:
    for key, value in notes.items():
        if entries.get(key) == value:  # or it has been erased once more meanwhile
            entries.put(key, None)


def _failure(step: Callable[[], object]) -> str:
    """One step that fails must not keep the others from being done."""
    try:
        step()
    except PorteroError as error:
        return str(error)
    except OSError as error:
        return f"{error.filename or 'erasures.txt'}: {error.strerror}"
    return ""
