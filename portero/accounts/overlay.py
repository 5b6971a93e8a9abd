"""A store that reads another, and keeps its own writes in memory: for replays."""

from collections.abc import Sequence

from portero.accounts.store import Change, Store


class Overlay:
    def __init__(self, under: Store) -> None:
        self._under = under
        self._changes: dict[str, bytes | None] = {}

    def read(self, key: str) -> bytes | None:
        return self._changes[key] if key in self._changes else self._under.read(key)

    def scan(self, start: str, stop: str, limit: int) -> list[tuple[str, bytes]]:
        """As things were: a replay lists only the site's cohort."""
        return self._under.scan(start, stop, limit)

    def commit(self, changes: Sequence[Change]) -> bool:
        self._changes |= {change.key: change.new for change in changes}
        return True

    def check_writable(self) -> None:
        pass

    def scrub(self, seconds: float) -> None:
        pass
