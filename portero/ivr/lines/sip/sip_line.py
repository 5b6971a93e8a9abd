"""A worker's line, as the server uses it: to answer calls, or to make them."""

import json
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from multiprocessing.connection import Connection
from urllib.parse import quote

from pydantic import TypeAdapter

from portero.codecs.audio import Audio, Seconds, frames, from_pcm, to_pcm
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.lines.sip import wire
from portero.ivr.lines.sip.invite import Invite
from portero.ivr.lines.sip.wire import Kind

ANSWER_WITHIN: Seconds = 30
"""For a party that Portero dials."""
REFER_WITHIN: Seconds = 30
"""For the other end to say anything of a REFER."""
_LONGEST_RINGING: Seconds = 180  # of a referred call; as long as a proxy waits (RFC 3261, timer C)
_AT_ONCE: Seconds = 10  # a later failure means that the target rang, though nobody said so
_LATE = 20  # frames
_INVITE = TypeAdapter(Invite)


class Referral(Enum):
    DONE = auto()
    REFUSED = auto()
    """At once, and before the target rang. So Portero may call the target itself."""
    FAILED = auto()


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

    def answer(self) -> Invite | None:
        """Wait for a call. None when the worker has gone."""
        while not self.closed:
            with suppress(HungUp):
                kind, payload = self._next()
                if kind == Kind.RING:
                    return _INVITE.validate_json(payload)
        return None

    def dial(
        self,
        target: str,
        caller: str,
        headers: dict[str, str],
        while_: Callable[[], object] = lambda: time.sleep(0.02),
    ) -> bool:
        """`while_` is called again and again until the other end answers."""
        command = {
            "target": target,
            "caller": quote(caller or "anonymous", "+"),
            "headers": headers,
        }
        self._send(Kind.DIAL, json.dumps(command).encode())
        self._serial, self.busy = (self._serial + 1) % 256, True
        deadline = time.monotonic() + ANSWER_WITHIN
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

    def refer(self, target: str, headers: dict[str, str]) -> Referral:
        """Ask the other end to call the target."""
        self._send(Kind.REFER, json.dumps({"target": target, "headers": headers}).encode())
        start, progress = time.monotonic(), 0
        try:
            while time.monotonic() < start + (_LONGEST_RINGING if progress > 100 else REFER_WITHIN):
                kind, payload = self._next()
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
