"""A peer's TCP connection. No read or write on it waits for ever."""

import math
import select
import socket
import time
from contextlib import suppress

from portero.codecs.audio import Seconds
from portero.errors import PorteroError
from portero.ivr.lines.line import HungUp

STALLED: Seconds = 20
"""A peer that sends no audio for so long, or takes none, has gone."""
_LINGER: Seconds = 2
_BLOCK = 16_384


class Refused(PorteroError):
    """The peer has broken its protocol, or may not call. The message is for it and for the log."""


class Busy(Refused):
    """It may try again later."""


class Connection:
    def __init__(self, sock: socket.socket, address: str) -> None:
        self._socket, self.address = sock, address
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self.read_at = time.monotonic()
        """When it was last read or written. It is infinite while that waits for the peer."""

    def read(self, until: float) -> bytes:
        """Raises `TimeoutError` if nothing has come by that time on the monotonic clock."""
        self._socket.settimeout(max(until - time.monotonic(), 0.001))
        self.read_at = math.inf
        try:
            data = self._socket.recv(_BLOCK)
        except TimeoutError:
            raise
        except OSError:
            raise HungUp from None
        finally:
            self.read_at = time.monotonic()
        if not data:
            raise HungUp
        return data

    def write(self, data: bytes) -> None:
        """A failure shows at the next read."""
        self._socket.settimeout(STALLED)
        self.read_at = math.inf
        try:
            self._socket.sendall(data)
        except OSError:
            self.cut()
        self.read_at = time.monotonic()

    def offer(self, data: bytes) -> bool:
        """From any thread: write a short message, unless that would wait."""
        with suppress(OSError, ValueError):  # it has been closed
            (poll := select.poll()).register(self._socket, select.POLLOUT)
            return bool(poll.poll(0)) and self._socket.send(data) == len(data)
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
