"""A worker's line, as its owner uses it: to answer calls, or to make them."""

import json
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any
from urllib.parse import quote

from portero.codecs.audio import Audio, Seconds, frames, from_pcm, to_pcm
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.lines.sip import wire
from portero.ivr.lines.sip.wire import Kind

_ANSWER = 30  # seconds that another party has to pick up
_LATE = 20  # frames


class SipLine:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._serial = 0
        self._waiting = deque[Audio | Key | Hold]()
        self._read_at = 0.0
        self.busy = self.closed = False
        self.begun = 0.0
        """When the other end first cut a prompt short or pressed a key, if it has."""
        self.ending = ""
        """Why the last call ended, if not by an ordinary hang-up."""

    @property
    def unread(self) -> Seconds:
        """How long its call has gone without reading from it."""
        return time.monotonic() - self._read_at

    def answer(self) -> dict[str, Any] | None:
        """Wait for a call. None when the worker has gone."""
        while not self.closed:
            with suppress(HungUp):
                kind, payload = self._next()
                if kind == Kind.RING:
                    return dict(json.loads(payload))
        return None

    def dial(
        self,
        target: str,
        caller: str,
        headers: dict[str, str],
        while_: Callable[[], object] = lambda: time.sleep(0.02),
    ) -> bool:
        """`while_` is called again and again until the other end answers."""
        order = {"target": target, "caller": quote(caller or "anonymous", "+"), "headers": headers}
        self._send(Kind.DIAL, json.dumps(order).encode())
        self._serial, self.busy = (self._serial + 1) % 256, True
        deadline = time.monotonic() + _ANSWER
        while not self._connection.poll():
            if time.monotonic() > deadline:
                self.hang_up()
                self.ending = "no answer"
                return False
            while_()
        with suppress(HungUp):
            return self._next()[0] == Kind.RING
        return False

    def receive(self) -> Audio | Key | Hold:
        while self.busy:
            if self._waiting:
                return self._waiting.popleft()
            self._take()
        raise HungUp

    def catch_up(self) -> None:
        """If much audio has waited, drop it: the frames are a call's clock, and it has run slow."""
        while self.busy and self._connection.poll():
            self._take()
        if len(self._waiting) > _LATE:
            self._waiting = deque(each for each in self._waiting if isinstance(each, Key | Hold))

    def play(self, audio: Audio) -> None:
        self._send(Kind.PLAY, to_pcm(audio))

    def stop_playback(self) -> None:
        self.begun = self.begun or time.monotonic()
        self._send(Kind.STOP_PLAYBACK)

    def press(self, key: str) -> None:
        self._send(Kind.PRESS, key.encode())

    def refer(self, target: str, headers: dict[str, str]) -> bool:
        """Ask the other end to call the target. Returns whether it did."""
        self._send(Kind.REFER, json.dumps({"target": target, "headers": headers}).encode())
        deadline, accepted = time.monotonic() + _ANSWER, False
        try:
            while time.monotonic() < deadline:
                kind, status = self._next()
                if kind == Kind.REFERRED and int(status) >= 200:
                    return int(status) < 300
                accepted |= kind == Kind.REFERRED
        except HungUp:
            if not accepted:
                raise
            return True  # a PBX may let go of the call as soon as it has taken the REFER
        return False

    def hang_up(self) -> None:
        if self.busy:
            self._send(Kind.HANG_UP)
        with suppress(HungUp):
            while self.busy:
                self._next()

    def close(self) -> None:
        """Tell the worker to stop. This also wakes any thread that is waiting on the line."""
        with suppress(OSError), socket.fromfd(self._connection.fileno(), socket.AF_UNIX, 1) as end:
            end.shutdown(socket.SHUT_RDWR)

    def _take(self) -> None:
        kind, payload = self._next()
        match kind:
            case Kind.AUDIO:
                self._waiting.extend(frames(from_pcm(payload)))
            case Kind.KEY | Kind.INFO_KEY:
                self.begun = self.begun or time.monotonic()
                self._waiting.append(Key(payload.decode(), "rtp" if kind == Kind.KEY else "info"))
            case Kind.HOLD | Kind.RESUME:
                self._waiting.append(Hold.ON if kind == Kind.HOLD else Hold.OFF)

    def _next(self) -> tuple[int, bytes]:
        try:
            kind, self._serial, payload = wire.receive(self._connection)
        except (EOFError, OSError):
            kind, payload, self.closed = Kind.ENDED, b"the worker stopped", True
        self._read_at = time.monotonic()
        self.busy, self.ending = kind != Kind.ENDED, ""
        if not self.busy:
            self._waiting.clear()
            self.begun = 0
            self.ending = payload.decode(errors="replace")
            raise HungUp
        return kind, payload

    def _send(self, kind: Kind, payload: bytes = b"") -> None:
        with suppress(OSError):  # the next read will find that the worker has gone
            wire.send(self._connection, kind, self._serial, payload)
