"""Inside a worker: one line's audio, between pjsua2's media thread and the line's owner."""

import ctypes
import functools
import itertools
import threading
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import pjsua2 as pj

from portero.ivr.lines.sip.wire import Kind, send

_FRAME_BYTES = 320
SILENCE = bytes(_FRAME_BYTES)
_BATCH = 4  # frames that may wait while a prompt plays: waking the owner costs more than they do


class Port(pj.AudioMediaPort):
    """Made once for a line and never freed. Its callbacks run on pjsua2's media thread."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection
        self.serial = 0
        self.listening = False
        self.heard_at = 0.0
        self.inbound: deque[tuple[Kind, bytes]] = deque()
        self.outbound: deque[bytes] = deque()
        self._sent = pj.ByteVector(SILENCE)
        self._sent_at = _address(self._sent)
        form = pj.MediaFormatAudio()
        form.init(pj.PJMEDIA_FORMAT_L16, 8000, 1, 20_000, 16)
        self.createPort("line", form)

    def onFrameRequested(self, frame: Any) -> None:
        _keep_thread(threading.get_ident())
        try:
            pcm = self.outbound.popleft()
        except IndexError:
            pcm = SILENCE
        frame.type = pj.PJMEDIA_FRAME_TYPE_AUDIO
        ctypes.memmove(self._sent_at, pcm, _FRAME_BYTES)
        frame.buf = self._sent

    def onFrameReceived(self, frame: Any) -> None:
        if self.listening:
            buffer = frame.buf
            pcm = SILENCE
            if frame.type == pj.PJMEDIA_FRAME_TYPE_AUDIO and buffer.size() == _FRAME_BYTES:
                pcm = ctypes.string_at(_address(buffer), _FRAME_BYTES)
            self.inbound.append((Kind.AUDIO, pcm))
            self.heard_at = time.monotonic()

    def play(self, pcm: bytes) -> None:
        starts = range(0, len(pcm), _FRAME_BYTES)
        self.outbound.extend(
            pcm[at : at + _FRAME_BYTES].ljust(_FRAME_BYTES, b"\0") for at in starts
        )

    @property
    def can_wait(self) -> bool:
        return len(self.outbound) > 2 * _BATCH > 2 * len(self.inbound)

    def flush(self) -> None:
        arrived = [self.inbound.popleft() for _ in range(len(self.inbound))]
        with suppress(OSError):  # the owner has gone, which the worker will notice
            for kind, run in itertools.groupby(arrived, lambda each: each[0]):
                payloads = [payload for _, payload in run]
                for payload in [b"".join(payloads)] if kind == Kind.AUDIO else payloads:
                    send(self.connection, kind, self.serial, payload)


@functools.cache
def _keep_thread(_: int) -> None:
    """Or Python would make and free its state for this thread at every frame."""
    ctypes.pythonapi.PyGILState_Ensure()


def _address(vector: Any) -> int:
    """A std::vector begins with its data's address. To copy it byte by byte is 90 times slower."""
    return ctypes.c_size_t.from_address(int(vector.this)).value
