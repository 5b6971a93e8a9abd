"""One key for each press, however many ways it arrives."""

from collections import Counter

from portero.codecs.audio import Seconds
from portero.ivr.lines.line import Key
from portero.ivr.timing import KEY_BURST


class Keypad:
    """A phone may send a press as an event, as a tone and as INFO, each with its own delay."""

    def __init__(self) -> None:
        self._burst: list[str] = []
        self._reported = Counter[str]()
        self._last: Seconds = 0

    def is_new(self, key: Key, now: Seconds) -> bool:
        if now - self._last > KEY_BURST:
            self._burst, self._reported = [], Counter()
        self._last = now
        reported = self._reported[key.way]
        if key.key in self._burst[reported:]:  # this way may have missed the presses before it
            self._reported[key.way] = self._burst.index(key.key, reported) + 1
            return False
        self._burst.append(key.key)
        self._reported[key.way] = len(self._burst)
        return True
