"""The limit on guesses at passwords.

A browser that a person has signed in from before is counted by itself, so no stranger can shut
them out. The counts are in this process's memory, so that strangers cannot fill the store.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from fastapi import HTTPException

_WAITING = 4  # strangers' checks at once; more would use up the threads that the API needs
_REMEMBERED = 10_000


class _Limit(NamedTuple):
    key: object
    free: int
    every: float
    """Seconds between guesses, once the free ones are spent."""


class SignInLimiter:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._clear_at: dict[_Limit, float] = {}
        """When each count will be back at zero."""
        self._places, self._one_at_a_time = threading.Semaphore(_WAITING), threading.Lock()

    def check(self, who: object, address: str, browser: str, is_right: Callable[[], bool]) -> bool:
        """`browser` is empty unless it is known to `who`. Raises 429 in place of a check."""
        limits = (
            [_Limit((who, browser), 5, 60)]
            if browser
            else [_Limit((who, address), 5, 60), _Limit(who, 30, 10), _Limit(address, 30, 2)]
        )
        with self._place(bool(browser)):
            self._count(limits, 1)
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

    def _count(self, limits: list[_Limit], guesses: int) -> None:
        with self._lock:
            now = self._clock()
            # The `min` keeps a clock that is set back from making the wait longer.
            owed = {
                it: min(max(self._clear_at.get(it, 0) - now, 0), it.free * it.every)
                for it in limits
            }
            self._clear_at |= {it: now + owed[it] for it in limits if it in self._clear_at}
            wait = max(owed[it] - (it.free - 1) * it.every for it in limits)
            if guesses > 0 and wait > 0:
                raise _too_many(wait)
            self._clear_at |= {it: now + owed[it] + guesses * it.every for it in limits}
            if len(self._clear_at) > _REMEMBERED:
                self._clear_at = {it: at for it, at in self._clear_at.items() if at > now}


def _too_many(seconds: float) -> HTTPException:
    wait = math.ceil(seconds)
    message = f"there have been too many tries; wait {wait} s, and try again"
    return HTTPException(429, message, {"Retry-After": str(wait)})
