"""Runs the calls of one kind of line over TCP, on the connections that its listener accepts."""

import logging
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from portero.codecs.audio import Seconds
from portero.config.fields import Tls
from portero.errors import ConversationOver, described
from portero.ivr.lines.connection import Busy, Connection, Refused
from portero.ivr.lines.line import HungUp
from portero.ivr.lines.stream import StreamLine

log = logging.getLogger(__name__)

HANDSHAKE: Seconds = 5
"""For a peer to name its conversation."""

Take: TypeAlias = Callable[[StreamLine, str, str], str]
"""Runs a line's call, given its conversation's id and the peer's address. Returns the outcome."""


class StreamCalls:
    def __init__(
        self,
        name: str,
        make: Callable[[Connection], StreamLine],
        take: Take,
        tls: Tls | None = None,
    ) -> None:
        self._name, self._make, self._take = name, make, take
        self._tls = _tls_context(tls) if tls else None
        self.lines: dict[Connection, StreamLine] = {}

    def answer(self, sock: socket.socket, address: str, admit: Callable[[], bool]) -> None:
        """`admit` asks the listener for a line, once the peer has named its conversation."""
        with sock, suppress(OSError):  # the peer has left already
            if self._tls:  # the first read does the handshake
                sock = self._tls.wrap_socket(sock, True, do_handshake_on_connect=False)
            with sock:
                self._run(Connection(sock, address), admit)

    def interrupt(self) -> None:
        """End every call with an apology."""
        for line in list(self.lines.values()):
            line.interrupt()

    def _run(self, connection: Connection, admit: Callable[[], bool]) -> None:
        line = self._make(connection)
        ending: str | Refused = ""
        try:
            conversation = line.open(time.monotonic() + HANDSHAKE)
            self.lines[connection] = line
            if not admit():
                raise Busy("all lines are busy; try again")
            ending = self._take(line, conversation, connection.address)
        except (Refused, ConversationOver) as error:
            ending = error if isinstance(error, Refused) else Refused(error)
            log.warning("%s: refused %s: %s", self._name, connection.address, error)
        except (HungUp, TimeoutError):
            pass
        except Exception as error:
            ending = Busy("there is a technical problem; try again")
            log.error("%s: call failed: %s", self._name, described(error))
        self.lines.pop(connection, None)
        line.close(ending)


def _tls_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tls.certificate, tls.key)
    context.num_tickets = 0  # no other process could read one, and some clients hang on them
    return context
