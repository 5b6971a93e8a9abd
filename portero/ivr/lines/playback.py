"""Sends a prompt frame by frame, for a peer that keeps no queue.

The call's own thread sends a frame for each one that it reads. While that thread is busy, one
thread for all calls stands in. Otherwise the caller would hear a gap as long as the work took, and
could tell from it whether an account exists.
"""

import functools
import os
import threading
import time
from collections import deque

from portero.codecs.audio import FRAME_TIME, Seconds
from portero.ivr.lines.connection import Connection

_AWAY: Seconds = FRAME_TIME / 2

_playing = set["Playback"]()
_has_work = threading.Event()


class Playback:
    def __init__(self, connection: Connection, silence: bytes) -> None:
        self._connection, self._silence = connection, silence
        self._lock, self._queue = threading.Lock(), deque[bytes]()
        self._ahead = 0
        """Frames that were sent in the call's absence."""

    def add(self, frames: list[bytes]) -> None:
        _start_pacer(os.getpid())
        with self._lock:
            self._queue.extend(frames)
            self._ahead = 0
            _playing.add(self)
        _has_work.set()

    def clear(self) -> None:
        with self._lock:
            self._queue.clear()

    def advance(self) -> None:
        with self._lock:
            if self._ahead:
                self._ahead -= 1
            else:
                self._connection.write(self._queue.popleft() if self._queue else self._silence)

    def stand_in(self, now: float) -> None:
        """It never waits, since every other call would wait too."""
        if self._lock.acquire(blocking=False):
            if not self._queue:
                _playing.discard(self)
            elif self._connection.read_at < now - _AWAY and self._connection.offer(self._queue[0]):
                self._queue.popleft()
                self._ahead += 1
            self._lock.release()


@functools.cache
def _start_pacer(_process: int) -> None:
    threading.Thread(target=_pace, daemon=True).start()


def _pace() -> None:
    while _has_work.wait():
        _has_work.clear()
        due = time.monotonic()
        while _playing:
            due = max(due + FRAME_TIME, now := time.monotonic())
            time.sleep(due - now)
            for each in list(_playing):
                each.stand_in(due)
