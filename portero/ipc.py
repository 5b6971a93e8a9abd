"""Messages between Portero's processes, on Unix sockets. A message can carry other sockets."""

import socket
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LARGEST = 16_000_000
_HEADER = struct.Struct("!BI")


class Message(NamedTuple):
    kind: int
    payload: bytes = b""
    sockets: Sequence[socket.socket] = ()


def packed(kind: int, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind, len(payload)) + payload


def unpacked(buffer: bytearray) -> Iterator[Message]:
    """Takes the whole messages out of it. They carry no sockets."""
    while len(buffer) >= _HEADER.size:
        kind, size = _parsed(buffer)
        if len(buffer) < (end := _HEADER.size + size):
            return
        payload = bytes(buffer[_HEADER.size : end])
        del buffer[:end]
        yield Message(kind, payload)


def send(to: socket.socket, kind: int, payload: bytes = b"", *sockets: socket.socket) -> None:
    """The sockets are given away: they are closed here, even if it fails."""
    try:
        data = packed(kind, payload)
        sent = socket.send_fds(to, [data], [each.fileno() for each in sockets]) if sockets else 0
        if sent < len(data):
            to.sendall(memoryview(data)[sent:])
    finally:
        for each in sockets:
            each.close()


def receive(source: socket.socket) -> Message:
    """Raises `OSError` if the other end has gone."""
    start, descriptors, _, _ = socket.recv_fds(source, _HEADER.size, 1)
    sockets = [socket.socket(fileno=each) for each in descriptors]
    kind, size = _parsed(start + _exactly(source, _HEADER.size - len(start)))
    return Message(kind, _exactly(source, size), sockets)


def _parsed(header: bytes | bytearray) -> tuple[int, int]:
    kind, size = _HEADER.unpack_from(header)
    if size > LARGEST:
        raise ConnectionError(f"a message of over {LARGEST:,} bytes")
    return kind, size


def _exactly(source: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (more := source.recv(size - len(data))):
            raise ConnectionError("the other process has gone")
        data += more
    return bytes(data)
