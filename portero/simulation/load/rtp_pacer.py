"""Sends many phones' packets from one thread. A thread for each would cost twice as much."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, Self

from portero.codecs.audio import FRAME_TIME, Audio, Seconds, silence

_SLOTS = 5  # in a frame: real phones are not in step, and that costs a server more
_QUIET = silence(FRAME_TIME)


class Handset(Protocol):
    """A caller's end of any kind of line."""

    def speak(self, audio: Audio) -> None: ...
    def press(self, key: str) -> None: ...
    def listen(self) -> Iterator[tuple[float, Audio]]: ...
    def close(self) -> None: ...


class RtpPacer:
    def __init__(self) -> None:
        self._slots: list[dict[Handset, deque[Audio]]] = [{} for _ in range(_SLOTS)]
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.lost: Seconds = 0
        """The time by which it has fallen behind, which the far end hears as gaps."""

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    @contextmanager
    def send_queue(self, phone: Handset) -> Iterator[deque[Audio]]:
        """The frames that the phone is to send. It sends silence when there are none."""
        with self._lock:
            slot = min(self._slots, key=len)
            slot[phone] = deque()
        try:
            yield slot[phone]
        finally:
            with self._lock:
                del slot[phone]

    def _run(self) -> None:
        tick = time.monotonic()
        for slot in itertools.cycle(self._slots):
            with self._lock:
                for phone, send_queue in slot.items():
                    phone.speak(send_queue.popleft() if send_queue else _QUIET)
            # After a stall it sends no burst, which would stay in the far end's jitter buffer.
            late = max(time.monotonic() - tick - 2 * FRAME_TIME, 0)
            tick, self.lost = tick + late + FRAME_TIME / _SLOTS, self.lost + late
            if self._stopping.wait(tick - time.monotonic()):
                return
