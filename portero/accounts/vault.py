"""A store whose values are sealed, and changed in transactions."""

import functools
import json
import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from portero.accounts.keys import Damaged, Keyring
from portero.accounts.opening import key_path, opened_store
from portero.accounts.pacing import batched
from portero.accounts.sqlite import SqliteStore
from portero.accounts.store import LAST, Change, Store
from portero.config.settings import Settings
from portero.errors import PorteroError, StoreDown

FORMAT = 2
HEADER = "format"
"""The one entry in the clear: the format's version, and the id of the key to seal with."""
_PAGE = 200
_RETRIES = 100

T = TypeVar("T")
OnDamage = Callable[[Damaged], object]

log = logging.getLogger(__name__)


def warn(damage: Damaged) -> None:
    log.warning("%s", damage)


def keyring_of(settings: Settings) -> Keyring:
    return Keyring(key_path(settings))


class Vault:
    def __init__(self, store: Store, keyring: Keyring) -> None:
        self.store, self.keyring = store, keyring
        self._thread = threading.local()
        self._written_at = -1.0
        if not store.scan("", LAST, 1):
            keyring.create()
            store.commit([Change(HEADER, None, _header(keyring.newest()))])
        keyring.key(self.key_id(), str(store))

    @classmethod
    def open(cls, settings: Settings, *, may_be_lost: bool = False) -> Self:
        """A store that was there before and is now empty is refused, unless it `may_be_lost`."""
        with opened_store(settings, may_be_lost) as store:
            return cls(store, keyring_of(settings))

    @classmethod
    def in_memory(cls) -> Self:
        return cls(SqliteStore(None), Keyring(None))

    def key_id(self) -> str:
        return self.header()[1]

    def header(self) -> tuple[bytes, str]:
        """As it is stored, and the id of its key."""
        stored = self.store.read(HEADER) or b""
        try:
            header = json.loads(stored)
            version, key_id = int(header["version"]), str(header["key"])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            raise Damaged(
                f"{self.store}: its header is damaged; set it aside, and restore a backup"
            ) from None
        if version > FORMAT:
            raise PorteroError(f"{self.store} has format {version}; upgrade Portero to open it")
        return stored, key_id

    def check_writable(self) -> None:
        """Raises if a call's write would fail now. It writes at most once a second."""
        self.keyring.key(self.key_id(), str(self.store))
        if time.monotonic() > self._written_at + 1:
            self.store.check_writable()
            self._written_at = time.monotonic()

    def get(self, key: str) -> bytes | None:
        sealed = self.store.read(key)
        return None if sealed is None else self.keyring.open(key, sealed)

    def sealed(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        """The entries under a prefix, in order, a page at a time."""
        start = prefix + start
        while page := self.store.scan(start, prefix + LAST, _PAGE):
            yield from (entry for entry in page if entry[0] != HEADER)
            start = page[-1][0] + "\x01"

    def items(
        self, prefix: str, start: str = "", on_damage: OnDamage = warn
    ) -> Iterator[tuple[str, bytes]]:
        """A damaged entry is passed over, so that it never blocks the others."""
        for key, sealed in self.sealed(prefix, start):
            try:
                value = self.keyring.open(key, sealed)
            except Damaged as damage:
                on_damage(damage)
            else:
                yield key, value

    def transact(self, work: Callable[["VaultTransaction"], T], *, apart: bool = False) -> T:
        """Do the work, again if what it read has changed meanwhile, and keep all of it or none.

        A transaction that is begun inside another is a part of it, unless it is `apart`.
        """
        outer = getattr(self._thread, "transaction", None)
        if outer and not apart:
            return work(outer)
        for _ in range(_RETRIES):
            transaction = self._thread.transaction = VaultTransaction(self)
            try:
                result = work(transaction)
            finally:
                self._thread.transaction = outer
            if transaction.commit():
                for action in transaction.afterwards:
                    action()
                return result
        raise StoreDown(f"{self.store}: too many changes to one record at once; try again")

    def delete(self, *keys: str) -> None:
        def remove(transaction: VaultTransaction) -> None:
            for key in keys:
                transaction.put(key, None)

        self.transact(remove)

    def rotate(self, on_damage: OnDamage = warn) -> int:
        """Seal everything with the newest key. Safe beside a running server, and to run again."""
        newest = self.keyring.newest()
        while not self.store.commit([Change(HEADER, self.header()[0], _header(newest))]):
            pass
        stale = (key for key, value in self.sealed("") if value[:8].hex() != newest)
        count = 0
        for keys in batched(stale, _PAGE):
            damaged = self.transact(functools.partial(_write_again, keys))
            for damage in damaged:
                on_damage(damage)
            count += len(keys) - len(damaged)
        return count


class VaultTransaction:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._seen: dict[str, bytes | None] = {}
        self._written: dict[str, bytes | None] = {}
        self.afterwards: list[Callable[[], object]] = []
        """Done once the changes are stored."""

    def get(self, key: str) -> bytes | None:
        if key in self._written:
            return self._written[key]
        sealed = self._see(key)
        return None if sealed is None else self._vault.keyring.open(key, sealed)

    def put(self, key: str, value: bytes | None) -> None:
        self._see(key)
        self._written[key] = value

    def commit(self) -> bool:
        if not self._written:
            return True
        (header, key_id), seal = self._vault.header(), self._vault.keyring.seal
        after = self._seen | {
            key: None if value is None else seal(key_id, key, value)
            for key, value in self._written.items()
        }
        changes = [Change(key, old, after[key]) for key, old in self._seen.items()]
        # With the header in each commit, the first raises the format's version, and none can
        # use the old key after a rotation.
        return self._vault.store.commit([Change(HEADER, header, _header(key_id)), *changes])

    def _see(self, key: str) -> bytes | None:
        if key not in self._seen:
            self._seen[key] = self._vault.store.read(key)
        return self._seen[key]


def _write_again(keys: list[str], transaction: VaultTransaction) -> list[Damaged]:
    damaged = []
    for key in keys:
        try:
            transaction.put(key, transaction.get(key))
        except Damaged as damage:
            damaged.append(damage)
    return damaged


def _header(key_id: str) -> bytes:
    return json.dumps({"version": FORMAT, "key": key_id}).encode()
