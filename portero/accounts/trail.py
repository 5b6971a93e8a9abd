"""Ways to read the audit trail other than from its start: the latest entries, and a period."""

import math
from collections.abc import Iterator

from portero.accounts.keys import Damaged
from portero.accounts.layout import AUDIT
from portero.accounts.pacing import batched
from portero.accounts.record import DAY, AuditEntry
from portero.accounts.repository import AccountRepository, written_at

PLACE = "[0-9a-f]{24}"
"""An entry's place in its account's trail: 16 digits of nanoseconds, then 8 at random."""
_PAGE = 200


def latest(
    repository: AccountRepository, number: str, before: str = ""
) -> Iterator[tuple[str, AuditEntry]]:
    """With their places, the newest first. A store scans only forwards, so ranges are halved."""
    prefix = f"{AUDIT}{number}/"

    def within(low: int, high: int) -> Iterator[tuple[str, bytes]]:
        page = repository.vault.store.scan(f"{prefix}{low:024x}", f"{prefix}{high:024x}", _PAGE)
        if len(page) == _PAGE:
            rest = int(page[-1][0].removeprefix(prefix), 16) + 1
            middle = (rest + high) // 2
            yield from within(middle, high)
            yield from within(rest, middle)
        yield from reversed(page)

    for key, sealed in within(0, int(before or "f" * 24, 16)):
        yield key.removeprefix(prefix), _opened(repository, key, sealed)


def period(
    repository: AccountRepository, number: str | None, since: float | None, until: float | None
) -> Iterator[list[AuditEntry]]:
    """By account, then by time, in short steps, some of which find nothing.

    One account's trail has its proofs of consent, however old.
    """
    since, until = since or 0, math.inf if until is None else until
    stored = repository.vault.sealed(AUDIT if number is None else f"{AUDIT}{number}/")
    for page in batched(stored, _PAGE):
        near = (it for it in page if number or since - DAY < written_at(it[0]) < until + DAY)
        entries = (_opened(repository, *each) for each in near)  # the others need no opening
        yield [
            it for it in entries if since <= it.time < until or (number and "consent" in it.details)
        ]


def _opened(repository: AccountRepository, key: str, sealed: bytes) -> AuditEntry:
    """A damaged entry is shown as that, or the trail would look whole without it."""
    try:
        return AuditEntry.model_validate_json(repository.vault.keyring.open(key, sealed))
    except Damaged:
        return AuditEntry(time=written_at(key), event="damaged", account=key.split("/")[1], by="")
