"""The limit on guesses at passwords. The counts are in the store, so every process shares them.

A browser that a person has signed in from before is counted by itself, so no stranger can shut
them out.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from fastapi import HTTPException

from portero.accounts.keys import Damaged
from portero.accounts.layout import SOURCES
from portero.accounts.record import Record
from portero.accounts.repository import AccountRepository, Transaction

_WAITING = 4  # strangers' checks at once; more would use up the threads that the API needs


class _Limit(NamedTuple):
    of: object
    free: int
    every: float
    """Seconds between guesses, once the free ones are spent."""


class _Count(Record):
    time: float
    guesses: float


class SignInLimiter:
    def __init__(self, repository: AccountRepository) -> None:
        self._repository = repository
        self._places, self._one_at_a_time = threading.Semaphore(_WAITING), threading.Lock()

    def check(self, who: object, address: str, browser: str, is_right: Callable[[], bool]) -> bool:
        """`browser` is empty unless it is known to `who`. Raises 429 in place of a check."""
        limits = (
            [_Limit((who, browser), 5, 60)]
            if browser
            else [_Limit((who, address), 5, 60), _Limit(who, 30, 10), _Limit(address, 30, 2)]
        )
        with self._place(bool(browser)):
            self._count(limits, 1)  # first, or guesses that come together would all be checked
            with self._one_at_a_time:  # a hash is slow on purpose, and calls need the processors
                right = is_right()
        if right:
            self._count(limits, -1)
        return right

    @contextmanager
    def _place(self, is_known: bool) -> Iterator[None]:
        if not (is_known or self._places.acquire(blocking=False)):
            raise _too_many(1)
        try:
            yield
        finally:
            if not is_known:
                self._places.release()

    def _count(self, limits: list[_Limit], more: int) -> None:
        def count(transaction: Transaction) -> None:
            waits = [_add(transaction, limit, more) for limit in limits]
            if more > 0 and max(waits) > 0:
                raise _too_many(max(waits))  # and nothing is stored

        self._repository.write("", count)


def _add(transaction: Transaction, limit: _Limit, more: int) -> float:
    """Returns the seconds until the count is within the limit."""
    key, guesses = SOURCES + transaction.repository.alias(f"sign-in {limit}"), 0.0
    with suppress(Damaged):
        if stored := transaction.entries.get(key):
            last = _Count.model_validate_json(stored)
            # With `abs`, a clock that is set back does not make the wait longer.
            guesses = max(last.guesses - abs(transaction.now - last.time) / limit.every, 0)
    counted = _Count(time=transaction.now, guesses=guesses + more)
    transaction.entries.put(key, counted.model_dump_json().encode())
    return round((counted.guesses - limit.free) * limit.every, 3)


def _too_many(seconds: float) -> HTTPException:
    wait = math.ceil(seconds)
    message = f"there have been too many tries; wait {wait} s, and try again"
    return HTTPException(429, message, {"Retry-After": str(wait)})
