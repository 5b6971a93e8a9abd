"""One SIP call as the server has it, on the socket to its worker. Either side may have dialled."""

import json
import math
import select
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from typing import Self

from portero import ipc
from portero.codecs.audio import Audio, Seconds, frames, from_pcm, to_pcm
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.lines.sip.wire import Kind

ANSWER_WITHIN: Seconds = 30
"""For a party that Portero dials."""
REFER_WITHIN: Seconds = 30
"""For the other end to say anything of a REFER."""
_LONGEST_RINGING: Seconds = 180  # of a referred call; as long as a proxy waits (RFC 3261, timer C)
_AT_ONCE: Seconds = 10  # a later failure means that the target rang, though nobody said so
_LATE = 20  # frames
_PIECE = 16_000  # bytes of a prompt in one message, so that it starts before all of it is sent


class Referral(Enum):
    DONE = auto()
    REFUSED = auto()
    """At once, and before the target rang. So Portero may call the target itself."""
    FAILED = auto()


class SipLine:
    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(True)
        self._socket, self._unread = sock, bytearray()
        self._messages = deque[ipc.Message]()
        self._waiting = deque[Audio | Key | Hold]()
        self.read_at = time.monotonic()
        """When it was last read. It is infinite while a read waits."""
        self.ending = ""
        """Why the call ended, if not by an ordinary hang-up."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Hang up."""
        self._send(Kind.HANG_UP)
        with self._socket, suppress(HungUp):
            while True:
                self._next()

    def is_answered(self, while_: Callable[[], object] = lambda: time.sleep(0.02)) -> bool:
        """Of a call that Portero has dialled. `while_` is called again and again as it rings."""
        deadline = time.monotonic() + ANSWER_WITHIN
        while not self._has_more():
            if time.monotonic() > deadline:
                self.ending = "no answer"
                return False
            while_()
        with suppress(HungUp):
            return self._next().kind == Kind.ANSWERED
        return False

    def receive(self) -> Audio | Key | Hold:
        while not self._waiting:
            self._take()
        return self._waiting.popleft()

    def catch_up(self) -> None:
        """If much audio has waited, drop it: the frames are a call's clock, and it has run slow."""
        while self._has_more():
            self._take()
        if len(self._waiting) > _LATE:
            self._waiting = deque(each for each in self._waiting if isinstance(each, Key | Hold))

    def play(self, audio: Audio) -> None:
        pcm = to_pcm(audio)
        for at in range(0, len(pcm), _PIECE):
            self._send(Kind.PLAY, pcm[at : at + _PIECE])

    def stop_playback(self) -> None:
        self._send(Kind.STOP_PLAYBACK)

    def press(self, key: str) -> None:
        self._send(Kind.PRESS, key.encode())

    def refer(self, target: str, headers: dict[str, str]) -> Referral:
        """Ask the other end to call the target."""
        self._send(Kind.REFER, json.dumps({"target": target, "headers": headers}).encode())
        start, progress = time.monotonic(), 0
        try:
            while time.monotonic() < start + (_LONGEST_RINGING if progress > 100 else REFER_WITHIN):
                kind, payload, _ = self._next()
                status = int(payload) if kind == Kind.REFERRED else 0
                if status >= 300:
                    at_once = progress <= 100 and time.monotonic() < start + _AT_ONCE
                    return Referral.REFUSED if at_once else Referral.FAILED
                if status >= 200:
                    return Referral.DONE
                progress = max(progress, status)
        except HungUp:
            if not progress:
                raise
            return Referral.DONE  # a PBX may let go of the call as soon as it has taken the REFER
        return Referral.FAILED

    def _take(self) -> None:
        kind, payload, _ = self._next()
        match kind:
            case Kind.AUDIO:
                self._waiting.extend(frames(from_pcm(payload)))
            case Kind.KEY | Kind.INFO_KEY:
                self._waiting.append(Key(payload.decode(), "rtp" if kind == Kind.KEY else "info"))
            case Kind.HOLD | Kind.RESUME:
                self._waiting.append(Hold.ON if kind == Kind.HOLD else Hold.OFF)

    def _has_more(self) -> bool:
        (poll := select.poll()).register(self._socket, select.POLLIN)
        return bool(self._messages or poll.poll(0))

    def _next(self) -> ipc.Message:
        """The message that ends the call stays, for every later read."""
        while not self._messages:
            self._read()
        if (message := self._messages[0]).kind == Kind.ENDED:
            self.ending = self.ending or message.payload.decode(errors="replace")
            self._waiting.clear()
            raise HungUp
        return self._messages.popleft()

    def _read(self) -> None:
        self.read_at = math.inf
        try:
            if not (data := self._socket.recv(65_536)):
                raise ConnectionError
            self._unread += data
            self._messages.extend(ipc.unpacked(self._unread))
        except OSError:
            self._messages.append(ipc.Message(Kind.ENDED, b"the worker stopped"))
        self.read_at = time.monotonic()

    def _send(self, kind: Kind, payload: bytes = b"") -> None:
        with suppress(OSError):  # the next read will find that the worker has gone
            ipc.send(self._socket, kind, payload)
