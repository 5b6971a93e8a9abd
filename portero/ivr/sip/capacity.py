"""How many calls this host can keep up with, as found out by falling behind."""

import logging
import math
import os
from collections.abc import Sequence

from portero.codecs.audio import Seconds
from portero.ivr.sip.orders import LINES

log = logging.getLogger(__name__)

_BEHIND: Seconds = 0.35
MOST_BEHIND = max(LINES, 2 * (os.cpu_count() or 1))
"""Calls: more than the host could be working on."""
_HICCUP: Seconds = 0.5  # a slow write holds every call up, but not for long
_CUT = 0.7  # of the calls that were too many
_GROWTH = 0.5  # calls a second


class Capacity:
    """A call's work comes long after it is answered. So room is cut at once, and grows slowly."""

    def __init__(self) -> None:
        self._room, self._cut_at = math.inf, 0.0
        self._kept_up_at = 0.0
        self.has_room = True

    def note(self, delays: Sequence[Seconds], now: Seconds) -> None:
        """Takes how far behind each call is."""
        room = self._room + _GROWTH * (now - self._cut_at)
        if sum(delay > _BEHIND for delay in delays) <= MOST_BEHIND:
            self._kept_up_at = now
        elif now > self._kept_up_at + _HICCUP:
            if self.has_room:
                log.warning("%d calls are falling behind, so new ones get busy", len(delays))
            self._room, self._cut_at = min(room, _CUT * len(delays)), now
            room = self._room
        self.has_room = len(delays) < room
