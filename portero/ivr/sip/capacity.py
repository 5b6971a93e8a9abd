"""How many calls this host can keep up with."""

import logging
import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib

from portero.codecs.audio import Seconds
from portero.ivr.sip.orders import LINES

log = logging.getLogger(__name__)

_TURNS_A_SECOND = 0.3  # a call costs as much as the engines would on so many turns
_BUSIEST = 0.7  # of a core
_MOST_CORES = 4  # the calls share one interpreter
_UNANSWERED = 0.4  # of the cost, until the caller does anything

_BEHIND: Seconds = 0.35
MOST_BEHIND = max(LINES, 2 * (os.cpu_count() or 1))
"""Calls: more than the host could be working on."""
_HICCUP: Seconds = 0.5  # a slow write holds every call up, but not for long
_CUT = 0.7  # of the calls that were too many
_GROWTH = 0.5  # calls a second


def estimate(turn: Callable[[], object]) -> int:
    """From the time that the engines take over one turn, on every core at once."""

    def timed(_: int) -> Seconds:
        start = time.thread_time()
        turn()
        return time.thread_time() - start

    cores = min(joblib.cpu_count(), _MOST_CORES)
    with ThreadPoolExecutor(cores) as pool:
        warm = list(pool.map(timed, range(3 * cores)))[cores:]
    return max(int(cores * _BUSIEST / _TURNS_A_SECOND / statistics.median(warm)), LINES)


class Capacity:
    """A call's work comes long after it is answered, so there is an estimate to begin with.

    If calls fall behind all the same, room is cut at once, and grows slowly.
    """

    def __init__(self, estimated: float = math.inf) -> None:
        self._estimated = estimated
        self._room, self._cut_at = math.inf, 0.0
        self._kept_up_at = 0.0
        self.has_room = True

    def note(self, delays: Sequence[Seconds], under_way: int, now: Seconds) -> None:
        """Takes how far behind each call is, and in how many the caller has done anything."""
        room = self._room + _GROWTH * (now - self._cut_at)
        if sum(delay > _BEHIND for delay in delays) <= MOST_BEHIND:
            self._kept_up_at = now
        elif now > self._kept_up_at + _HICCUP:
            if self.has_room:
                log.warning("%d calls are falling behind, so new ones get busy", len(delays))
            self._room, self._cut_at = min(room, _CUT * len(delays)), now
            room = self._room
        load = under_way + _UNANSWERED * (len(delays) - under_way)
        self.has_room = len(delays) < room and load < self._estimated
