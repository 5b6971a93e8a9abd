"""All that Portero asks of a database. Every rule above it is written once."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

LAST = "\x7f"
"""Sorts after any key."""


class Change(NamedTuple):
    key: str
    old: bytes | None
    new: bytes | None
    """None deletes."""


class Store(Protocol):
    def read(self, key: str) -> bytes | None: ...

    def scan(self, start: str, stop: str, limit: int) -> list[tuple[str, bytes]]:
        """In order, the first entries with `start <= key < stop`."""

    def commit(self, changes: Sequence[Change]) -> bool:
        """Make all the changes, durably, if every key still has its old value; else none."""

    def check_writable(self) -> None:
        """Make a small write that changes no entry, or raise `StoreDown` quickly."""

    def scrub(self, seconds: float) -> None:
        """Remove what was overwritten or deleted from the disk as well.

        Raises `StoreDown` if that has not been done within the time.
        """
