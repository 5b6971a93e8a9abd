"""A peer's TCP connection. No read or write on it waits for ever."""

import math
import select
import socket
import ssl
import time
from contextlib import suppress

from portero.codecs.audio import Seconds
from portero.errors import PorteroError
from portero.ivr.lines.line import HungUp

STALLED: Seconds = 20
"""A peer that sends no audio for so long, or takes none, has gone."""
_LINGER: Seconds = 2
_BLOCK = 16_384  # a whole record of TLS, so that none of one is left where `poll` cannot see it
_WOULD_WAIT = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Refused(PorteroError):
    """The peer has broken its protocol, or may not call. The message is for it and for the log."""


class Busy(Refused):
    """It may try again later."""


class Connection:
    def __init__(self, sock: socket.socket, address: str) -> None:
        self._socket, self.address = sock, address
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        sock.setblocking(False)  # a socket's own timeouts would double the system calls of a frame
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(sock, select.POLLIN)
        self._writable.register(sock, select.POLLOUT)
        self.read_at = time.monotonic()
        """When it was last read. It is infinite while the call waits for the peer."""

    def read(self, until: float) -> bytes:
        """Raises `TimeoutError` if nothing has come by that time on the monotonic clock."""
        while True:
            self._wait(self._readable, until)
            try:
                if data := self._socket.recv(_BLOCK):
                    return data
            except _WOULD_WAIT:
                continue
            except OSError:
                pass
            raise HungUp

    def write(self, data: bytes) -> None:
        """A failure shows at the next read."""
        try:
            while data:
                try:
                    data = data[self._socket.send(data) :]
                except _WOULD_WAIT:
                    self._wait(self._writable, time.monotonic() + STALLED)
        except OSError:
            self.cut()

    def offer(self, data: bytes) -> bool:
        """From another thread, between writes: write a short message, unless that would wait."""
        with suppress(OSError):
            return bool(self._writable.poll(0)) and self._socket.send(data) == len(data)
        return False

    def cut(self) -> None:
        """From any thread. It wakes a read or a write."""
        with suppress(OSError):  # the plain socket's method leaves TLS to its own thread
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        """Let the peer close first: unread audio would cause a reset, and lose our last message."""
        until = time.monotonic() + _LINGER
        with self._socket, suppress(OSError, HungUp):
            self._socket.shutdown(socket.SHUT_WR)
            while time.monotonic() < until:
                self.read(until)

    def _wait(self, poll: "select.poll", until: float) -> None:
        self.read_at = math.inf
        is_ready = poll.poll(max(1000 * (until - time.monotonic()), 0))
        self.read_at = time.monotonic()
        if not is_ready:
            raise TimeoutError
