"""Inside a worker: its end of a call's socket. Nothing here waits, or all its calls would stop."""

import socket
from collections.abc import Iterator
from contextlib import suppress

from portero import ipc
from portero.ivr.lines.sip.wire import Kind

_MOST_UNSENT = 200_000  # bytes; after that, audio is dropped until the server reads again


class CallSocket:
    def __init__(self, sock: socket.socket) -> None:
        sock.setblocking(False)
        self.socket, self.audio = sock, bytearray()
        """The audio is held until the next `flush` or message."""
        self._unsent, self._unread = bytearray(), bytearray()
        self._flushed = 0

    def tell(self, kind: Kind, payload: bytes = b"") -> None:
        self._pack_audio()
        self._unsent += ipc.packed(kind, payload)

    def flush(self) -> None:
        self._pack_audio()
        with suppress(OSError):  # it is full, or `commands` will find that the server has gone
            del self._unsent[: self.socket.send(self._unsent)]
        self._flushed = len(self._unsent)

    def discard(self) -> None:
        """What has come since the last `flush`."""
        self.audio.clear()
        del self._unsent[self._flushed :]

    def commands(self) -> Iterator[ipc.Message]:
        """Call it when the socket can be read. Raises `OSError` if the server has gone."""
        if not (data := self.socket.recv(1 << 18)):
            raise ConnectionError
        self._unread += data
        return ipc.unpacked(self._unread)

    def _pack_audio(self) -> None:
        if self.audio and len(self._unsent) < _MOST_UNSENT:
            self._unsent += ipc.packed(Kind.AUDIO, bytes(self.audio))
        self.audio.clear()
