"""All that Portero asks of a database. Every rule above it is written once."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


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

    def scrub(self) -> None:
        """Remove what was overwritten or deleted from the disk as well."""
