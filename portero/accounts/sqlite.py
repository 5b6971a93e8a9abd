"""The store of a single host."""

import shutil
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from portero.accounts.store import Change
from portero.errors import StoreDown

_SET_UP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);
"""
# In seconds: how long a write waits for another process, and how long a check or a scrub does.
# Those two wait less, because this process's calls wait behind them.
_WAIT, _SHORT_WAIT = 5, 0.1
_LEAST_ROOM = 1_000_000  # bytes; a call writes its account's record several times


class SqliteStore:
    def __init__(self, path: Path | None) -> None:
        """With no path, the store is in memory."""
        self._path = path
        self._lock = threading.Lock()
        with self._errors():
            if path:
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                if not path.exists():
                    path.touch(0o600)
                if not path.stat().st_size:
                    # A process that still has a lost database open would share its index with us.
                    path.with_name(f"{path.name}-shm").unlink(missing_ok=True)
            self._db = sqlite3.connect(path or ":memory:", timeout=_WAIT, check_same_thread=False)
            self._db.executescript(_SET_UP)
            self._inode = path.stat().st_ino if path else 0
        weakref.finalize(self, _close, self._db, self._lock)

    def __str__(self) -> str:
        return str(self._path)

    def read(self, key: str) -> bytes | None:
        with self._errors():
            return self._read(key)

    def scan(self, start: str, stop: str, limit: int) -> list[tuple[str, bytes]]:
        query = (
            "SELECT key, CAST(value AS BLOB) FROM entries"
            " WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        )
        with self._errors():
            return self._db.execute(query, (start, stop, limit)).fetchall()

    def commit(self, changes: Sequence[Change]) -> bool:
        with self._errors(), self._db:
            self._check_in_place()
            self._db.execute("BEGIN IMMEDIATE")
            if any(self._read(key) != old for key, old, _ in changes):
                return False
            for key, old, new in changes:
                if new is None:
                    self._db.execute("DELETE FROM entries WHERE key = ?", (key,))
                elif new != old:
                    self._db.execute("REPLACE INTO entries VALUES (?, ?)", (key, new))
            return True

    def check_writable(self) -> None:
        if self._path is None:
            return
        with self._errors(), self._waiting(5 * _SHORT_WAIT):
            self._check_in_place()
            if shutil.disk_usage(self._path).free < _LEAST_ROOM:
                raise StoreDown(f"{self}: the disk is full")
            self._db.execute("PRAGMA user_version = 0")

    def scrub(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            with self._errors(), self._waiting(_SHORT_WAIT):
                busy, _, _ = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if not busy:
                return
            if time.monotonic() > deadline:
                raise StoreDown(f"{self}: another program is using it, so its log is not emptied")
            time.sleep(2 * _SHORT_WAIT)

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a file that has been deleted or cut."""
        if self._path and ((now := self._path.stat()).st_ino != self._inode or not now.st_size):
            raise StoreDown(f"{self}: it was replaced or emptied while in use; start Portero again")

    @contextmanager
    def _waiting(self, seconds: float) -> Iterator[None]:
        self._db.execute(f"PRAGMA busy_timeout = {1000 * seconds:.0f}")
        try:
            yield
        finally:
            self._db.execute(f"PRAGMA busy_timeout = {1000 * _WAIT}")

    def _read(self, key: str) -> bytes | None:
        query = "SELECT CAST(value AS BLOB) FROM entries WHERE key = ?"
        row = self._db.execute(query, (key,)).fetchone()
        return row[0] if row else None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.Error, OSError) as error:
            raise StoreDown(f"{self._path}: {getattr(error, 'strerror', error)}") from None


def _close(db: sqlite3.Connection, lock: threading.Lock) -> None:
    """The last to close it folds the write-ahead log in, which leaves one file to copy."""
    with lock:
        db.close()
