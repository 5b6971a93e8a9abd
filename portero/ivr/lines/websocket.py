"""The server's end of a WebSocket, on the call's own thread. `websockets` does the protocol."""

import json
from collections import deque
from http import HTTPStatus
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Request, Response
from websockets.protocol import State
from websockets.server import ServerProtocol

from portero.ivr.lines.connection import Busy, Connection, Refused
from portero.ivr.lines.line import HungUp

LARGEST_MESSAGE = 65_536

Model = TypeVar("Model", bound=BaseModel)


class WebSocket:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._protocol = ServerProtocol(max_size=LARGEST_MESSAGE)
        self._events = deque[Request | Response | Frame]()
        self._fragments, self._is_text = bytearray(), False

    def request(self, until: float) -> Request:
        """The start of the handshake. `accept`, `respond` or `close` answers it."""
        request = self._next(until)
        assert isinstance(request, Request)
        return request

    def accept(self, request: Request) -> None:
        self.respond(self._protocol.accept(request))
        if self._protocol.state is not State.OPEN:
            raise Refused("that is not a WebSocket handshake")

    def respond(self, response: Response) -> None:
        self._protocol.send_response(response)
        self._flush()

    def receive(self, until: float) -> bytes | str | None:
        """A message, or None for a ping or a fragment. Raises `TimeoutError` or `HungUp`."""
        frame = self._next(until)
        assert isinstance(frame, Frame)
        if frame.opcode is Opcode.CLOSE:
            raise HungUp
        if frame.opcode in (Opcode.PING, Opcode.PONG):
            return None
        if frame.opcode is not Opcode.CONT:
            self._fragments, self._is_text = bytearray(), frame.opcode is Opcode.TEXT
        self._fragments += frame.data
        if not frame.fin:
            return None
        return self._fragments.decode(errors="replace") if self._is_text else bytes(self._fragments)

    def send(self, message: bytes | dict[str, object]) -> None:
        """A dictionary goes as JSON. A failure shows at the next read."""
        if self._protocol.state is State.OPEN:
            if isinstance(message, bytes):
                self._protocol.send_binary(message)
            else:
                self._protocol.send_text(json.dumps(message).encode())
            self._flush()

    def close(self, ending: str | Refused) -> None:
        protocol = self._protocol
        if protocol.state is State.OPEN and isinstance(ending, Refused):
            busy = isinstance(ending, Busy)
            code = CloseCode.TRY_AGAIN_LATER if busy else CloseCode.POLICY_VIOLATION
            protocol.send_close(code, str(ending).encode("ascii", "replace")[:120].decode())
        elif protocol.state is State.OPEN:
            protocol.send_close(CloseCode.NORMAL_CLOSURE)
        elif isinstance(ending, Refused) and not protocol.eof_sent:
            protocol.send_response(protocol.reject(HTTPStatus.FORBIDDEN, f"{ending}\n"))
        self._flush()

    def _next(self, until: float) -> Request | Response | Frame:
        while not self._events:
            if self._protocol.parser_exc or self._protocol.handshake_exc:
                raise Refused(f"not a WebSocket, or a message of over {LARGEST_MESSAGE} bytes")
            self._protocol.receive_data(self._connection.read(until))
            self._events.extend(self._protocol.events_received())
            self._flush()
        return self._events.popleft()

    def _flush(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            self._connection.write(data)


def header(request: Request, name: str) -> str:
    return ",".join(request.headers.get_all(name))


def parsed(model: type[Model], message: bytes | str) -> Model:
    try:
        return model.model_validate_json(message)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:2]))
        raise Refused(
            f"a message has a bad {place!r}" if place else "a message is not JSON"
        ) from None
