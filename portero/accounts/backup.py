"""What a backup holds, and how a restore joins it to a store."""

import functools
import itertools
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from portero.accounts import backup_file, journal, staff
from portero.accounts.account import Account
from portero.accounts.erasure import EXPIRED
from portero.accounts.erasure_log import ErasureLog
from portero.accounts.keys import Damaged, Keyring
from portero.accounts.layout import ACCOUNTS, INDEXES, JOURNAL, SECRETS, SHORT_LIVED, STAFF
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.vault import OnDamage, VaultTransaction, warn
from portero.errors import StoreDown

_LEFT_OUT = INDEXES + SHORT_LIVED
_TOKEN_KEY = SECRETS + "token"
_BATCH = 500

Result: TypeAlias = Literal["restored", "kept", "needs a reset", "other"]
"""What a restore did with an entry. The first two are of accounts, and the third of staff."""

log = logging.getLogger(__name__)


def back_up(repository: AccountRepository, by: str, path: Path, on_damage: OnDamage = warn) -> int:
    """Returns the number of sound accounts. An existing file is never overwritten."""
    try:
        repository.note(by, "backed_up")
    except StoreDown as error:  # a failing disk is when a backup matters most
        log.warning("the audit trail will not show this backup: %s", error)
    vault, accounts = repository.vault, 0

    def entries() -> Iterator[tuple[str, bytes]]:
        nonlocal accounts
        for key, sealed in vault.sealed(""):
            if not key.startswith(_LEFT_OUT):
                try:
                    vault.keyring.open(key, sealed)
                    accounts += key.startswith(ACCOUNTS)
                except Damaged as damage:
                    on_damage(damage)  # it is copied all the same: its key may yet be found
                yield key, sealed

    backup_file.write(path, vault.key_id(), entries())
    return accounts


def check(path: Path, keyring: Keyring) -> dict[str, bytes]:
    """Refuse a backup that is not whole, or whose key is missing. Returns its secrets."""
    entries = backup_file.read(path, keyring, lambda _: None)
    return {key: value for key, value in entries if key.startswith(SECRETS)}


def restore(
    repository: AccountRepository,
    by: str,
    path: Path,
    on_damage: OnDamage = warn,
    *,
    keep_secrets: bool = False,
) -> Counter[Result]:
    """Bring back what the store lacks. Passwords and API tokens come only with `keep_secrets`."""
    vault, counts = repository.vault, Counter[Result]()
    erased, secrets = ErasureLog(repository.home).read(), check(path, vault.keyring)
    in_use = any(repository.enrolled())
    if vault.transact(functools.partial(_merge_secrets, secrets, in_use)):
        log.warning("this site keeps its own key for tokens, which is not the backup's")

    def merge(transaction: Transaction, entry: tuple[str, bytes]) -> Result:
        key, value = entry
        if key.startswith(ACCOUNTS):
            return _merge_account(transaction, Account.model_validate_json(value), erased)
        if key.startswith(JOURNAL):
            journal.restore(transaction, key, value)
        elif key.startswith(STAFF):
            if staff.restore(transaction, value, keep_secret=keep_secrets):
                return "needs a reset"
        elif _sound(transaction.entries, key) is None:
            transaction.entries.put(key, value)
        return "other"

    entries = backup_file.read(path, vault.keyring, on_damage)
    # One kind of entry is stored before the next, since the journal's look their accounts up.
    for _, kind in itertools.groupby(entries, lambda entry: entry[0].partition("/")[0]):
        counts.update(repository.write_each(by, kind, merge, _BATCH))
    journal.after_restore(repository)
    repository.note(by, "restored", accounts=counts["restored"], secrets=keep_secrets)
    return counts


def _merge_secrets(secrets: dict[str, bytes], in_use: bool, entries: VaultTransaction) -> bool:
    """Returns whether the store keeps another key for tokens.

    Services trust the backup's. A store where nobody has enrolled has signed nothing with its own.
    """
    for key, value in secrets.items():
        if _sound(entries, key) is None or (key == _TOKEN_KEY and not in_use):
            entries.put(key, value)
    return _TOKEN_KEY in secrets and entries.get(_TOKEN_KEY) != secrets[_TOKEN_KEY]


def _merge_account(transaction: Transaction, saved: Account, erased: dict[str, float]) -> Result:
    try:
        current = transaction.account(saved.number)
    except Damaged:
        current = None
        transaction.untie_all(saved.number)
    if current and _expired_early(transaction, current, saved):
        transaction.save(current, saved.but(suspended=current.suspended))
        return "restored"
    if current and current.changed >= saved.changed:
        transaction.index(current)
        return "kept"
    if (when := erased.get(saved.number, 0)) > saved.changed and not saved.is_blank:
        blank = Account(number=saved.number, open=saved.open, created=saved.created, erased=when)
        transaction.save(current, blank.but(suspended=saved.suspended), changed=when)
        return "kept"
    transaction.save(current, saved, changed=saved.changed)
    return "restored"


def _expired_early(transaction: Transaction, current: Account, saved: Account) -> bool:
    """Whether a wrong clock took the voiceprint, and nobody ever asked for its erasure."""
    if not (current.is_blank and saved.live_enrolment(transaction.now)):
        return False
    damage: list[Damaged] = []
    events = {entry.event for entry in transaction.repository.trail(saved.number, damage.append)}
    return EXPIRED in events and "erased" not in events and not damage


def _sound(entries: VaultTransaction, key: str) -> bytes | None:
    try:
        return entries.get(key)
    except Damaged:
        return None
