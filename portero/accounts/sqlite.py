"""The store of a single host."""

import sqlite3
import threading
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
            self._db = sqlite3.connect(path or ":memory:", 5, check_same_thread=False)
            self._db.executescript(_SET_UP)
        weakref.finalize(self, _close, self._db, self._lock)

    def __str__(self) -> str:
        return str(self._path)

    def read(self, key: str) -> bytes | None:
        with self._errors():
            return self._read(key)

    def scan(self, start: str, stop: str, limit: int) -> list[tuple[str, bytes]]:
        query = "SELECT key, value FROM entries WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        with self._errors():
            return self._db.execute(query, (start, stop, limit)).fetchall()

    def commit(self, changes: Sequence[Change]) -> bool:
        with self._errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if any(self._read(key) != old for key, old, _ in changes):
                return False
            for key, old, new in changes:
                if new is None:
                    self._db.execute("DELETE FROM entries WHERE key = ?", (key,))
                elif new != old:
                    self._db.execute("REPLACE INTO entries VALUES (?, ?)", (key, new))
            return True

    def scrub(self) -> None:
        with self._errors():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _read(self, key: str) -> bytes | None:
        row = self._db.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchone()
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
