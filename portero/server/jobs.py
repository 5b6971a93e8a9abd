"""A function call that another process carries out, on a socket of its own.

Arguments and results are pickled, since both ends are the server's. A socket among them is given
away. A function among the arguments stays in the calling process, and the job can call it back.
"""

import functools
import io
import logging
import pickle
import socket
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from typing import Any

from portero import ipc
from portero.errors import PorteroError, described

log = logging.getLogger(__name__)


class _Kind(IntEnum):
    CALL = auto()
    RETURN = auto()
    RAISE = auto()


class ProcessLost(PorteroError):
    """The same request may work in another."""

    def __init__(self, message: str = "a call process has stopped; try again") -> None:
        super().__init__(message)


def call(sock: socket.socket, job: object, *arguments: object) -> Any:
    """Raises what the job raises, or `ProcessLost`."""
    callbacks = {index: each for index, each in enumerate(arguments) if callable(each)}
    plain = [None if callable(each) else each for each in arguments]
    try:
        _send(sock, _Kind.CALL, (job, plain, list(callbacks)))
        while (received := _receive(sock))[0] == _Kind.CALL:
            index, given, _ = received[1]
            _reply(sock, callbacks[index], given)
    except OSError:
        raise ProcessLost from None
    if received[0] == _Kind.RAISE:
        raise received[1]
    return received[1]


def carry_out(sock: socket.socket, first: object) -> None:
    """The other end of `call`. The job gets `first` before its own arguments."""
    _, (job, arguments, callbacks) = _receive(sock)
    for index in callbacks:
        arguments[index] = functools.partial(call, sock, index)
    _reply(sock, job, [first, *arguments])


def _reply(sock: socket.socket, function: Callable[..., object], arguments: Sequence[Any]) -> None:
    try:
        kind, value = _Kind.RETURN, function(*arguments)
    except PorteroError as error:
        kind, value = _Kind.RAISE, error
    except Exception as error:
        kind, value = _Kind.RAISE, RuntimeError(described(error))
        log.error("%s", value)
    _send(sock, kind, value)


class _Pickler(pickle.Pickler):
    sockets: list[socket.socket]

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, socket.socket):
            return None
        self.sockets.append(value)
        return len(self.sockets) - 1


class _Unpickler(pickle.Unpickler):
    sockets: Sequence[socket.socket]

    def persistent_load(self, index: int) -> socket.socket:
        return self.sockets[index]


def _send(sock: socket.socket, kind: _Kind, value: object) -> None:
    pickler = _Pickler(data := io.BytesIO())
    pickler.sockets = []
    pickler.dump(value)
    ipc.send(sock, kind, data.getvalue(), *pickler.sockets)


def _receive(sock: socket.socket) -> tuple[int, Any]:
    kind, data, sockets = ipc.receive(sock)
    unpickler = _Unpickler(io.BytesIO(data))
    unpickler.sockets = sockets
    return kind, unpickler.load()
