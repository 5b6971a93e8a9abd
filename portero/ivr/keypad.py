"""One key for each press, however many ways it arrives."""

from collections import Counter

from portero.codecs.audio import Seconds
from portero.ivr.lines.line import Key

_BURST: Seconds = 1.0


class Keypad:
    """A phone may send a press as an event, as a tone and as INFO, each with its own delay."""

    def __init__(self) -> None:
        self._burst: list[str] = []
        self._told = Counter[str]()
        self._last: Seconds = 0

    def is_new(self, key: Key, now: Seconds) -> bool:
        if now - self._last > _BURST:
            self._burst, self._told = [], Counter()
        self._last = now
        told = self._told[key.way]
        if key.key in self._burst[told:]:  # this way may have missed the presses before it
            self._told[key.way] = self._burst.index(key.key, told) + 1
            return False
        self._burst.append(key.key)
        self._told[key.way] = len(self._burst)
        return True
