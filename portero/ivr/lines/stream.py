"""What the lines over TCP share: they turn a peer's messages into frames and keys."""

import time
from abc import ABC, abstractmethod
from collections import deque
from contextlib import suppress

import numpy as np

from portero.auth.conversation import Handover, Output
from portero.codecs.audio import FRAME, FRAME_TIME, Audio, Seconds, frames, from_pcm, silence
from portero.errors import PorteroError
from portero.ivr.lines import connection
from portero.ivr.lines.connection import Refused
from portero.ivr.lines.line import HungUp, Key
from portero.ivr.timing import LONGEST_CALL

_GAP: Seconds = 0.3  # longer than jitter: the peer is suppressing silence, so it is made up here
_LATE = 5  # frames
_CATCH_UP: Seconds = 0.1
_SILENT = silence(FRAME_TIME)


class StreamLine(ABC):
    """A `Line`. It reads only when the call wants a frame, so TCP holds a hasty peer back."""

    def __init__(self) -> None:
        self._waiting = deque[Audio | Key]()
        self._partial = silence(0)
        self._opened = self._heard = time.monotonic()
        self._due = 0.0
        self._interrupted = False

    @abstractmethod
    def open(self, until: float) -> str:
        """Check the peer, and read the id of its conversation. Raises `Refused` or `HungUp`."""

    @abstractmethod
    def close(self, ending: str | Refused) -> None:
        """Tell the peer that it is over, with this outcome or for this reason."""

    @abstractmethod
    def stop_playback(self) -> None: ...

    @abstractmethod
    def _send(self, audio: Audio) -> None: ...

    @abstractmethod
    def _read(self, until: float) -> Audio | Key | None:
        """The next message; None if it is of no use to a call. Raises `TimeoutError`."""

    def show(self, output: Output) -> None:  # noqa: B027
        """For a line that has a screen."""

    def receive(self) -> Audio | Key:
        if self._interrupted:
            self._interrupted = False
            raise PorteroError("the server is stopping")
        self._due = self._due or time.monotonic() + _GAP
        while not self._waiting:
            try:
                self._take(self._due)
            except TimeoutError:
                self._due = max(self._due + FRAME_TIME, time.monotonic())
                return _SILENT
        return self._waiting.popleft()

    def play(self, audio: Audio) -> None:
        self._catch_up()
        self._send(audio)

    def transfer(self, handover: Handover) -> bool:
        """The call goes back to the peer's own flow, which branches on the outcome."""
        return True

    def interrupt(self) -> None:
        """From any thread: end the call with an apology."""
        self._interrupted = True

    def _take(self, until: float) -> None:
        if time.monotonic() > min(self._heard + connection.STALLED, self._opened + LONGEST_CALL):
            raise HungUp
        message = self._read(until)
        if isinstance(message, Key):
            self._waiting.append(message)
        elif message is not None and len(message):
            if len(message) == FRAME and not len(self._partial):
                self._waiting.append(message)
            else:
                audio = np.concatenate([self._partial, message])
                self._waiting.extend(frames(audio))
                self._partial = audio[len(audio) // FRAME * FRAME :]
            self._heard = time.monotonic()
            self._due = self._heard + _GAP

    def _catch_up(self) -> None:
        """Drop the audio that came while the engines ran, or a prompt would seem to end early."""
        until = time.monotonic() + _CATCH_UP
        with suppress(TimeoutError):
            while time.monotonic() < until and len(self._waiting) < 500:
                self._take(0)
        waiting = list(self._waiting)
        keys = [each for each in waiting[:-_LATE] if isinstance(each, Key)]
        self._waiting = deque([*keys, *waiting[-_LATE:]])


def audio_of(pcm: bytes) -> Audio:
    if len(pcm) % 2:
        raise Refused("audio should be whole 16-bit samples")
    return from_pcm(pcm)


def key_of(text: str) -> Key | None:
    """No dialogue uses the keys A to D."""
    return Key(text) if len(text) == 1 and text in "0123456789*#" else None
