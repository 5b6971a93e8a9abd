"""Inside a worker: one line's audio, between pjsua2's media thread and the server."""

import itertools
import threading
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import pjsua2 as pj

from portero.ivr.lines.sip.wheel import native
from portero.ivr.lines.sip.wheel.keys import KeyTap
from portero.ivr.lines.sip.wire import Kind, send

_FRAME_BYTES = 320
SILENCE = bytes(_FRAME_BYTES)
_BATCH = 4  # frames that may wait while a prompt plays: waking the server costs more than they do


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
        self.key_tap = KeyTap(self._on_key)
        self._sent = pj.ByteVector(SILENCE)
        form = pj.MediaFormatAudio()
        form.init(pj.PJMEDIA_FORMAT_L16, 8000, 1, 20_000, 16)
        self.createPort("line", form)

    def onFrameRequested(self, frame: Any) -> None:
        native.keep_thread_state(threading.get_ident())
        try:
            pcm = self.outbound.popleft()
        except IndexError:
            pcm = SILENCE
        frame.type = pj.PJMEDIA_FRAME_TYPE_AUDIO
        frame.buf = native.overwritten(self._sent, pcm)

    def onFrameReceived(self, frame: Any) -> None:
        if self.listening:
            buffer = frame.buf
            pcm = SILENCE
            if frame.type == pj.PJMEDIA_FRAME_TYPE_AUDIO and buffer.size() == _FRAME_BYTES:
                pcm = native.to_bytes(buffer)
            self.inbound.append((Kind.AUDIO, pcm))
            self.heard_at = time.monotonic()

    def _on_key(self, key: str) -> None:
        if self.listening:
            self.inbound.append((Kind.KEY, key.encode()))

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
        with suppress(OSError):  # the server has gone, which the worker will notice
            for kind, run in itertools.groupby(arrived, lambda each: each[0]):
                payloads = [payload for _, payload in run]
                for payload in [b"".join(payloads)] if kind == Kind.AUDIO else payloads:
                    send(self.connection, kind, self.serial, payload)
