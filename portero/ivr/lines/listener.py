"""Accepts the connections of one kind of line over TCP, and keeps to its number of calls."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from portero.codecs.audio import Seconds
from portero.config.fields import split_address
from portero.config.lines import ListenerSettings
from portero.errors import PorteroError, described
from portero.ivr.lines.connection import Connection
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.lines.stream_calls import HANDSHAKE

log = logging.getLogger(__name__)

_MOST_PEERS = 100  # without a call; the oldest makes way, so idle ones cannot shut callers out
_APOLOGY: Seconds = 6

Answer: TypeAlias = Callable[[socket.socket, str, Callable[[], bool]], None]
"""As `StreamCalls.answer`. It is called on a thread of its own."""


class StreamListener:
    def __init__(
        self,
        name: str,
        settings: ListenerSettings,
        answer: Answer,
        interrupt: Callable[[], None],
        has_room: Callable[[], bool] = lambda: True,
    ) -> None:
        self._name, self._answer, self._interrupt = name, answer, interrupt
        self.address, self.lines, self._has_room = settings.listen, settings.calls, has_room
        self._lock = threading.Lock()
        self._peers: dict[Connection, float] = {}
        """Those without a call, and when each connected."""
        self._calls = set[Connection]()
        self._draining, self._stopped = False, threading.Event()

    def __str__(self) -> str:
        return f"{self.lines} {self._name} lines at {self.address}"

    @property
    def calls(self) -> int:
        return len(self._calls)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            listener = socket.create_server(split_address(self.address))
        except OSError as error:
            raise PorteroError(
                f"{self._name}: cannot listen on {self.address}: {error.strerror}"
            ) from None
        listener.settimeout(0.2)
        thread = threading.Thread(target=self._accept, args=[listener], daemon=True)
        thread.start()
        with listener:
            try:
                yield
            finally:
                self._end_calls()
                self._stopped.set()
                thread.join()

    def drain(self) -> None:
        """Answer no more calls."""
        self._draining = True

    def _accept(self, listener: socket.socket) -> None:
        while not self._stopped.is_set():
            self._drop_idle_peers()
            try:
                sock, (address, _) = listener.accept()
                connection = Connection(sock.dup(), address)  # to cut it from here
            except OSError:  # nobody has called, the peer has left, or descriptors have run out
                time.sleep(0.01)
                continue
            with self._lock:
                self._peers[connection] = time.monotonic()
            threading.Thread(target=self._serve, args=[sock, connection], daemon=True).start()

    def _drop_idle_peers(self) -> None:
        with self._lock:
            for connection, since in list(self._peers.items()):
                if len(self._peers) > _MOST_PEERS or time.monotonic() > since + HANDSHAKE:
                    del self._peers[connection]
                    connection.cut()

    def _serve(self, sock: socket.socket, connection: Connection) -> None:
        try:
            with sock:
                self._answer(sock, connection.address, lambda: self._admit(connection))
        except Exception as error:
            log.error("%s: call failed: %s", self._name, described(error))
        with self._lock:
            self._calls.discard(connection)
        connection.close()
        with self._lock:
            self._peers.pop(connection, None)

    def _admit(self, connection: Connection) -> bool:
        with self._lock:
            if self._draining or self.calls >= self.lines or not self._has_room():
                return False
            self._peers.pop(connection, None)
            self._calls.add(connection)
            return True

    def _end_calls(self) -> None:
        """With an apology if they will take one. Their attempts are settled either way."""
        self.drain()
        self._interrupt()
        self._await_calls()
        for connection in [*self._calls, *self._peers]:
            connection.cut()
        self._await_calls()

    def _await_calls(self) -> None:
        until = time.monotonic() + _APOLOGY
        while self._calls and time.monotonic() < until:
            time.sleep(0.05)


def free_address() -> str:
    """On loopback, for a temporary server."""
    return f"127.0.0.1:{free_ports(1)[0]}"
