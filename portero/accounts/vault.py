"""A store whose values are sealed, and changed in transactions."""

import functools
import itertools
import json
import threading
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from portero.accounts.keys import Damaged, Keyring
from portero.accounts.sqlite import SqliteStore
from portero.accounts.store import Change, Store
from portero.config.settings import Settings
from portero.errors import PorteroError, StoreDown

FORMAT = 1
HEADER = "format"
"""The one entry in the clear: the format's version, and the id of the key to seal with."""
_LAST = "\x7f"  # sorts after any key
_PAGE = 200
_RETRIES = 100

T = TypeVar("T")


def keyring_of(settings: Settings) -> Keyring:
    return Keyring(settings.store.key_file or settings.home / "portero.key")


class Vault:
    def __init__(self, store: Store, keyring: Keyring) -> None:
        self.store, self.keyring = store, keyring
        self._thread = threading.local()
        if not store.scan("", _LAST, 1):
            keyring.create()
            store.commit([Change(HEADER, None, _header(keyring.newest()))])
        keyring.key(self.key_id(), str(store))

    @classmethod
    def open(cls, settings: Settings) -> Self:
        keyring = keyring_of(settings)
        if settings.store.redis is None:
            return cls(SqliteStore(settings.home / "portero.db"), keyring)
        from portero.accounts.redis import RedisStore  # slow to import

        settings.home.mkdir(0o700, parents=True, exist_ok=True)
        return cls(RedisStore(settings.store.redis.get_secret_value()), keyring)

    @classmethod
    def in_memory(cls) -> Self:
        return cls(SqliteStore(None), Keyring(None))

    def key_id(self) -> str:
        try:
            header = json.loads(self.store.read(HEADER) or b"")
            version, key_id = int(header["version"]), str(header["key"])
        except (ValueError, KeyError, TypeError):
            raise Damaged(f"{self.store}: its header is damaged; restore a backup") from None
        if version > FORMAT:
            raise PorteroError(f"{self.store} has format {version}; upgrade Portero to open it")
        return key_id

    def get(self, key: str) -> bytes | None:
        sealed = self.store.read(key)
        return None if sealed is None else self.keyring.open(key, sealed)

    def sealed(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        """The entries under a prefix, in order, a page at a time."""
        start = prefix + start
        while page := self.store.scan(start, prefix + _LAST, _PAGE):
            yield from (entry for entry in page if entry[0] != HEADER)
            start = page[-1][0] + "\x01"

    def items(self, prefix: str, start: str = "") -> Iterator[tuple[str, bytes]]:
        return ((key, self.keyring.open(key, value)) for key, value in self.sealed(prefix, start))

    def transact(self, work: Callable[["VaultTransaction"], T]) -> T:
        """Do the work, again if what it read has changed meanwhile, and keep all of it or none.

        A transaction that is begun inside another is a part of it.
        """
        if outer := getattr(self._thread, "transaction", None):
            return work(outer)
        for _ in range(_RETRIES):
            transaction = self._thread.transaction = VaultTransaction(self)
            try:
                result = work(transaction)
            finally:
                self._thread.transaction = None
            if transaction.commit():
                return result
        raise StoreDown(f"{self.store}: too many changes to one record at once; try again")

    def delete(self, key: str) -> None:
        self.transact(lambda transaction: transaction.put(key, None))

    def rotate(self) -> int:
        """Seal everything with the newest key. Safe beside a running server, and to run again."""
        newest = self.keyring.newest()
        self.store.commit([Change(HEADER, self.store.read(HEADER), _header(newest))])
        stale = (key for key, value in self.sealed("") if not value.hex().startswith(newest))
        count = 0
        while keys := list(itertools.islice(stale, _PAGE)):
            self.transact(functools.partial(_write_again, keys))
            count += len(keys)
        self.store.scrub()
        return count


class VaultTransaction:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._seen: dict[str, bytes | None] = {}
        self._written: dict[str, bytes | None] = {}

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
        key_id, seal = self._vault.key_id(), self._vault.keyring.seal
        after = self._seen | {
            key: None if value is None else seal(key_id, key, value)
            for key, value in self._written.items()
        }
        return self._vault.store.commit([Change(k, old, after[k]) for k, old in self._seen.items()])

    def _see(self, key: str) -> bytes | None:
        if key not in self._seen:
            self._seen[key] = self._vault.store.read(key)
        return self._seen[key]


def _write_again(keys: list[str], transaction: VaultTransaction) -> None:
    for key in keys:
        transaction.put(key, transaction.get(key))


def _header(key_id: str) -> bytes:
    return json.dumps({"version": FORMAT, "key": key_id}).encode()
