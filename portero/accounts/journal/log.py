"""Records in order of time, the newest first, with an index for each way of finding them."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Self, TypeAlias, TypeVar

from portero.accounts.keys import Damaged
from portero.accounts.layout import JOURNAL, JOURNAL_INDEX
from portero.accounts.record import AuditEntry, Details, Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.vault import warn

POSITION = "[0-9a-f]{20}"
_LAST_MILLISECOND = 16**12 - 1
_LONGEST_CALLER = 80
_NATIONAL_DIGITS = 9  # trunks write a number with or without its country, but end it alike
_MOST_EXAMINED = 200  # for one page; in Redis each costs a round trip

Term: TypeAlias = tuple[str, str]
"""A field and a value, by which a record is found."""


class JournalEntry(Record):
    time: float
    call: str
    account: str = ""
    caller: str = ""
    """The number that the call came from. Erasure removes it."""
    details: Details

    @classmethod
    def of(cls, entry: AuditEntry, caller: str = "") -> Self:
        return cls(
            time=entry.time,
            call=entry.by,
            account=entry.account,
            caller=caller,
            details=entry.details,
        )

    @property
    def position(self) -> str:
        """Its place in the log. The same event always gets the same one."""
        return _at(self.time) + hashlib.sha256(f"{self.call} {self.time}".encode()).hexdigest()[:8]

    def terms(self) -> list[Term]:
        """The most selective first."""
        return [("account", self.account), ("caller", caller_key(self.caller))]


R = TypeVar("R", bound=JournalEntry)


@dataclass(frozen=True)
class Page(Generic[R]):
    items: list[R]
    next: str | None
    """Pass it as `after` for older ones. A page may be short, or empty, and still have a next."""


@dataclass(frozen=True)
class Log(Generic[R]):
    name: str
    kind: type[R]

    @property
    def prefix(self) -> str:
        return f"{JOURNAL}{self.name}/"

    def put(self, transaction: Transaction, old: R | None, new: R | None) -> None:
        """Add, replace or remove a record, and keep the indexes in step."""
        before, after = self._entries(transaction, old), self._entries(transaction, new)
        for key, value in (dict.fromkeys(before) | after).items():
            transaction.entries.put(key, value)

    def read(self, source: Callable[[str], bytes | None], position: str) -> R | None:
        """`source` is the `get` of a vault or of a transaction."""
        value = source(self.prefix + position)
        return self.kind.model_validate_json(value) if value else None

    def has(self, transaction: Transaction, position: str) -> bool:
        with suppress(Damaged):
            return transaction.entries.get(self.prefix + position) is not None
        return False

    def index(self, repository: AccountRepository, term: Term) -> str:
        """Only account numbers may show in keys."""
        field, value = term
        shown = value if field == "account" else repository.alias(f"{field} {value}")
        return f"{JOURNAL_INDEX}{self.name}/{shown}/"

    def positions(self, repository: AccountRepository, term: Term) -> Iterator[str]:
        prefix = self.index(repository, term)
        return (key.removeprefix(prefix) for key, _ in repository.vault.sealed(prefix))

    def find(
        self,
        repository: AccountRepository,
        terms: list[Term],
        *,
        only: Callable[[R], bool] = lambda _: True,
        since: float | None = None,
        until: float | None = None,
        after: str = "",
        limit: int = 50,
    ) -> Page[R]:
        """Walks the index of the first term that has a value, and checks the others."""
        vault, terms = repository.vault, [term for term in terms if term[1]]
        prefix = self.index(repository, terms[0]) if terms else self.prefix
        start = max(after and after + " ", "" if until is None else _at(until - 0.001))
        found: list[R] = []
        for examined, (key, sealed) in enumerate(vault.sealed(prefix, start)):
            position = key.removeprefix(prefix)
            if since is not None and time_of(position) < since:
                break
            if len(found) == limit or examined == max(_MOST_EXAMINED, limit):
                return Page(found, after)
            after = position
            try:
                value = vault.get(self.prefix + after) if terms else vault.keyring.open(key, sealed)
            except Damaged as damage:
                warn(damage)
                continue
            record = self.kind.model_validate_json(value) if value else None
            if record and set(terms) <= set(record.terms()) and only(record):
                found.append(record)
        return Page(found, None)

    def _entries(self, transaction: Transaction, record: R | None) -> dict[str, bytes]:
        if record is None:
            return {}
        position = record.position
        indexes = (self.index(transaction.repository, term) for term in record.terms() if term[1])
        value = record.model_dump_json(exclude_defaults=True).encode()
        return {self.prefix + position: value} | {index + position: b"." for index in indexes}


def time_of(position: str) -> float:
    return (_LAST_MILLISECOND - int(position[:12], 16)) / 1000


def caller_to_store(transaction: Transaction, number: str, caller: str) -> str:
    """The caller's number as printable text; none if the account was erased during the call."""
    account = transaction.account(number) if number and caller else None
    if account and account.is_blank:
        return ""
    return "".join(filter(str.isprintable, caller[:_LONGEST_CALLER]))


def caller_key(caller: str) -> str:
    return _significant(caller)[-_NATIONAL_DIGITS:]


def same_caller(one: str, other: str) -> bool:
    one, other = _significant(one), _significant(other)
    return one.endswith(other) or other.endswith(one)


def _significant(caller: str) -> str:
    """A phone number without its punctuation and dialling prefix. Other names stay as they are."""
    is_number = re.fullmatch(r"[0-9+(). -]*[1-9][0-9(). -]*", caller)
    return re.sub("[^0-9]", "", caller).lstrip("0") if is_number else caller


def _at(time: float) -> str:
    return f"{_LAST_MILLISECOND - min(max(int(time * 1000), 0), _LAST_MILLISECOND):012x}"
