"""Whether this host has room for another call."""

import logging
import math
import os
from collections.abc import Callable, Sequence

from portero.codecs.audio import Seconds

log = logging.getLogger(__name__)

_IDLE = 0.4  # of a call's cost, if the caller does nothing
# To spread the load, new calls may take at most this share of the capacity in so many seconds.
_NEW: Seconds = 8
_NEW_SHARE = 0.45

_BEHIND: Seconds = 0.35
MOST_BEHIND = max(4, 2 * (os.cpu_count() or 1))
"""Calls that may lag at once. With more, they are waiting for a core, and not just working."""
_TOLERATED: Seconds = 0.5  # a slow write holds every call up, but not for long
_CUT = 0.85  # after an overload, the limit is this share of the calls that caused it
_GROWTH = 1  # calls a second


class Capacity:
    """Limits calls by an estimate, since a call's work comes long after it is answered.

    If calls fall behind all the same, the limit is cut at once, and then grows slowly.
    """

    def __init__(self, estimate: Callable[[], float] = lambda: math.inf) -> None:
        self._estimate = estimate
        self._room, self._cut_at = math.inf, 0.0
        self._kept_up_at = 0.0
        self.has_room = True

    def note(self, delays: Sequence[Seconds], begun: Sequence[Seconds], now: Seconds) -> None:
        """Takes how far behind each call is, and when each active caller first acted."""
        room = self._room + _GROWTH * (now - self._cut_at)
        if sum(delay > _BEHIND for delay in delays) <= MOST_BEHIND:
            self._kept_up_at = now
        elif now > self._kept_up_at + _TOLERATED:
            if self.has_room:
                log.warning("%d calls are falling behind, so new ones get busy", len(delays))
            self._room, self._cut_at = min(room, _CUT * len(delays)), now
            room = self._room
        # A caller who has not acted yet is counted by the share of callers who have.
        waiting, likely = len(delays) - len(begun), len(begun) / max(len(delays), 1)
        new = sum(now - each < _NEW for each in begun) + likely * waiting
        load = max(len(begun) + max(likely, _IDLE) * waiting, new / _NEW_SHARE)
        self.has_room = len(delays) < room and load < self._estimate()
