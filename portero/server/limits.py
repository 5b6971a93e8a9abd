"""What keeps one client from using up the HTTP API: limits on bodies and on connections."""

import asyncio
import re
import time

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from portero.server.conversation_routes import LARGEST_AUDIO

LARGEST_BODY = 10_000
_LARGER = {"/conversations/[^/]+/audio": LARGEST_AUDIO, "/(accounts|console)/import": 5_000_000}
MOST_CONNECTIONS = 500


class BodyLimit:
    """A body that says its size is refused unread, and one in chunks when it grows too large."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        larger = (size for path, size in _LARGER.items() if re.fullmatch(path, scope["path"]))
        largest, received = next(larger, LARGEST_BODY), 0
        refusal = f"this route takes a body of at most {largest:,} bytes"

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > largest:
                raise HTTPException(413, refusal)
            return message

        if int(Headers(scope=scope).get("content-length", 0)) > largest:
            return await JSONResponse({"detail": refusal}, 413)(scope, receive, send)
        return await self._app(scope, counting, send)


class ConnectionLimit(H11Protocol):
    """Past the limit, the connection that has been idle for longest makes way for the new one.

    Uvicorn's own limit refuses the new one, so anyone could shut the API by holding it open.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._heard = time.monotonic()
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
        if len(self.connections) > MOST_CONNECTIONS:
            ours = (each for each in self.connections if isinstance(each, ConnectionLimit))
            idlest = min(ours, key=lambda each: (each._is_answering, each._heard))
            self.connections.discard(idlest)
            idlest.transport.abort()

    def data_received(self, data: bytes) -> None:
        self._heard = time.monotonic()
        super().data_received(data)

    @property
    def _is_answering(self) -> bool:
        return bool(self.cycle and not self.cycle.more_body and not self.cycle.response_complete)
