"""Calls counted by day. A call leaves a note, and one writer at a time adds the notes up."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from pydantic import TypeAdapter

from portero.accounts.journal.log import JournalEntry, time_of
from portero.accounts.keys import Damaged
from portero.accounts.layout import JOURNAL_INDEX
from portero.accounts.pacing import batched
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.vault import VaultTransaction

_NOTES, _DAYS = JOURNAL_INDEX + "uncounted/", JOURNAL_INDEX + "day/"
_BATCH = 100
_MOST_NOTES = 2000  # that a reader adds up for itself


class CallKind(NamedTuple):
    """What calls are counted by."""

    language: str
    outcome: str
    last_step: str


class Counts(NamedTuple):
    days: dict[date, Counter[CallKind]]
    """In this host's time zone."""
    complete: bool
    """False while many calls have still to be added."""


_KIND, _DAY = TypeAdapter(CallKind), TypeAdapter(list[tuple[CallKind, int]])


def add_later(transaction: Transaction, call: JournalEntry) -> None:
    kind = CallKind(*(str(call.details.get(name) or "") for name in CallKind._fields))
    transaction.entries.put(_NOTES + call.position, _KIND.dump_json(kind))


def adding_up(repository: AccountRepository) -> Iterator[None]:
    """Each step is one short write."""
    keys = (key for key, _ in repository.vault.sealed(_NOTES))
    for batch in batched(keys, _BATCH):
        yield repository.vault.transact(functools.partial(_add_up, batch))


def between(repository: AccountRepository, first: date, last: date) -> Counts:
    days: dict[date, Counter[CallKind]] = defaultdict(Counter)
    for key, value in repository.vault.items(_DAYS, first.isoformat()):
        if (day := date.fromisoformat(key.removeprefix(_DAYS))) > last:
            break
        days[day].update(dict(_DAY.validate_json(value)))
    notes = list(itertools.islice(repository.vault.items(_NOTES), _MOST_NOTES))
    for key, value in notes:
        if first <= (day := _day_of(key)) <= last:
            days[day][_KIND.validate_json(value)] += 1
    return Counts(dict(days), len(notes) < _MOST_NOTES)


def _add_up(keys: list[str], entries: VaultTransaction) -> None:
    days: dict[date, Counter[CallKind]] = defaultdict(Counter)
    for key in keys:
        with suppress(Damaged):
            if value := entries.get(key):  # or another host was first
                days[_day_of(key)][_KIND.validate_json(value)] += 1
        entries.put(key, None)
    for day, counted in days.items():
        with suppress(Damaged):
            counted.update(dict(_DAY.validate_json(entries.get(f"{_DAYS}{day}") or b"[]")))
        entries.put(f"{_DAYS}{day}", _DAY.dump_json(list(counted.items())))


def _day_of(note: str) -> date:
    return date.fromtimestamp(time_of(note.removeprefix(_NOTES)))
