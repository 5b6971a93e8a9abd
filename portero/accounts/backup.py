"""Backups: a header, then each entry as it is sealed, then their count. One JSON value a line."""

import base64
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from portero.accounts.account import Account
from portero.accounts.erasure import erasures
from portero.accounts.keys import Damaged, Keyring
from portero.accounts.repository import (
    ACCOUNTS,
    AUDIT,
    CALLS,
    OUTBOX,
    SECRETS,
    AccountRepository,
    Transaction,
)
from portero.accounts.vault import FORMAT
from portero.errors import PorteroError
from portero.private_files import new_file

_KEPT = (ACCOUNTS, AUDIT, CALLS, OUTBOX, SECRETS + "token")  # the indexes are made again
_BATCH = 500


def back_up(repository: AccountRepository, by: str, path: Path) -> int:
    """Returns the number of accounts. An existing file is never overwritten."""
    repository.write(by, lambda transaction: transaction.note("backed_up", ""))
    counts = Counter[str]()
    try:
        with new_file(path) as file:
            file.write(_line({"portero_backup": FORMAT, "key": repository.vault.key_id()}))
            for prefix in _KEPT:
                for key, sealed in repository.vault.sealed(prefix):
                    repository.vault.keyring.open(key, sealed)
                    file.write(_line([key, base64.b64encode(sealed).decode()]))
                    counts[prefix] += 1
            file.write(_line(counts.total()))
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None
    return counts[ACCOUNTS]


def restore(repository: AccountRepository, by: str, path: Path) -> Counter[str]:
    """Bring back what the store lacks. Counts the accounts restored, and those kept."""
    check(path, repository.vault.keyring)
    erased, entries, counts = (
        erasures(repository),
        _entries(path, repository.vault.keyring),
        Counter[str](),
    )
    while batch := list(itertools.islice(entries, _BATCH)):
        counts.update(
            repository.write(
                by, lambda transaction: [_merge(transaction, *each, erased) for each in batch]
            )
        )
    repository.write(
        by, lambda transaction: transaction.note("restored", "", accounts=counts["restored"])
    )
    return counts


def check(path: Path, keyring: Keyring) -> None:
    """Refuse a backup that is not whole, or whose key is missing."""
    for _ in _entries(path, keyring):
        pass


def _line(value: object) -> bytes:
    return f"{json.dumps(value)}\n".encode()


def _merge(transaction: Transaction, key: str, value: bytes, erased: dict[str, float]) -> str:
    if not key.startswith(ACCOUNTS):
        if transaction.entries.get(key) is None:
            transaction.entries.put(key, value)
        return "other"
    saved = Account.model_validate_json(value)
    try:
        current = transaction.account(saved.number)
    except Damaged:
        current = None
    if current and max(current.changed, current.erased) >= saved.changed:
        return "kept"
    if (when := erased.get(saved.number, 0)) > saved.changed:
        blank = Account(number=saved.number, open=saved.open, created=saved.created, erased=when)
        transaction.save(current, blank)
        return "kept"
    transaction.save(current, saved, changed=saved.changed)
    return "restored"


def _entries(path: Path, keyring: Keyring) -> Iterator[tuple[str, bytes]]:
    try:
        with path.open() as file:
            header = json.loads(file.readline(1000))
            if header["portero_backup"] > FORMAT:
                raise PorteroError(f"{path}: made by a newer Portero; upgrade to restore it")
            keyring.key(header["key"], str(path))
            for count, line in enumerate(map(json.loads, file)):
                if line == count:
                    return
                key, sealed = line
                yield key, keyring.open(key, base64.b64decode(sealed))
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError):
        pass
    raise PorteroError(f"{path}: not a whole backup; nothing was restored")
