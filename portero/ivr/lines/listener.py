"""Answers the calls of one kind of line over TCP, each on a thread of its own."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from portero.codecs.audio import Seconds
from portero.config.fields import Tls, split_address
from portero.config.lines import ListenerSettings, WebSocketSettings
from portero.errors import ConversationOver, PorteroError, described
from portero.ivr.lines.connection import Busy, Connection, Refused
from portero.ivr.lines.line import HungUp
from portero.ivr.lines.stream import StreamLine

log = logging.getLogger(__name__)

HANDSHAKE: Seconds = 5
"""For a peer to name its conversation."""
_MOST_PEERS = 100  # without a call; the oldest makes way, so idle ones cannot shut callers out
_APOLOGY: Seconds = 6

Take: TypeAlias = Callable[[StreamLine, str, str], str]
"""Runs a line's call, given its conversation's id and the peer's address. Returns the outcome."""


class StreamListener:
    def __init__(
        self,
        name: str,
        settings: ListenerSettings,
        make: Callable[[Connection], StreamLine],
        take: Take,
    ) -> None:
        self._name, self._make, self._take = name, make, take
        self.address, self.lines = settings.listen, settings.calls
        tls = settings.tls if isinstance(settings, WebSocketSettings) else None
        self._tls = _tls_context(tls) if tls else None
        self._lock = threading.Lock()
        self._peers: dict[Connection, float] = {}
        """Those without a call, and when each connected."""
        self._calls: dict[Connection, StreamLine] = {}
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
                if self._tls:  # the first read does the handshake, on the peer's own thread
                    sock = self._tls.wrap_socket(sock, True, do_handshake_on_connect=False)
                connection = Connection(sock, address)
            except OSError:  # nobody has called, the peer has left, or descriptors have run out
                time.sleep(0.01)
                continue
            with self._lock:
                self._peers[connection] = time.monotonic()
            threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _drop_idle_peers(self) -> None:
        with self._lock:
            for connection, since in list(self._peers.items()):
                if len(self._peers) > _MOST_PEERS or time.monotonic() > since + HANDSHAKE:
                    del self._peers[connection]
                    connection.cut()

    def _serve(self, connection: Connection) -> None:
        line = self._make(connection)
        ending: str | Refused = ""
        try:
            conversation = line.open(time.monotonic() + HANDSHAKE)
            self._admit(connection, line)
            ending = self._take(line, conversation, connection.address)
        except (Refused, ConversationOver) as error:
            ending = error if isinstance(error, Refused) else Refused(error)
            log.warning("%s: refused %s: %s", self._name, connection.address, error)
        except (HungUp, TimeoutError):
            pass
        except Exception as error:
            ending = Busy("there is a technical problem; try again")
            log.error("%s: call failed: %s", self._name, described(error))
        try:
            line.close(ending)
        finally:
            with self._lock:
                self._calls.pop(connection, None)
            connection.close()
            with self._lock:
                self._peers.pop(connection, None)

    def _admit(self, connection: Connection, line: StreamLine) -> None:
        with self._lock:
            if self._draining or self.calls >= self.lines:
                raise Busy("all lines are busy; try again")
            self._peers.pop(connection, None)
            self._calls[connection] = line

    def _end_calls(self) -> None:
        """With an apology if they will take one. Their attempts are settled either way."""
        self.drain()
        for line in list(self._calls.values()):
            line.interrupt()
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
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def _tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tls.certificate, tls.key)
    return context
