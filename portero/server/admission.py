"""Whether the host takes another call. Each kind of line also has its own limit."""

import logging
import math
from collections.abc import Callable

from portero.codecs.audio import Seconds

log = logging.getLogger(__name__)

_FEW = 4  # calls that a short stall can hold up on any host
_RECOVERY: Seconds = 2


class Admission:
    """None while more than two calls a process are behind, and for a short while after."""

    def __init__(self, processes: int, clock: Callable[[], float]) -> None:
        self._most_behind, self._clock = max(_FEW, 2 * processes), clock
        self._closed_until = -math.inf

    def note(self, behind: int) -> None:
        if behind > self._most_behind:
            if self.has_room():
                log.warning("%d calls are falling behind, so new ones get busy", behind)
            self._closed_until = self._clock() + _RECOVERY

    def has_room(self) -> bool:
        return self._clock() > self._closed_until
