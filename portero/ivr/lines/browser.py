"""A WebSocket for browsers and apps: PCM in binary messages, all else in JSON.

docs/lines.md lists the messages. The other end is the caller's own, so it is told no more than a
caller hears.
"""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel
from websockets.http11 import Request

from portero.auth.conversation import Output
from portero.codecs.audio import Audio, to_pcm
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Ask, Say
from portero.dialogs.captions import caption
from portero.ivr.lines.connection import Connection, Refused
from portero.ivr.lines.line import Key
from portero.ivr.lines.stream import StreamLine, audio_of, key_of
from portero.ivr.lines.websocket import WebSocket, header, parsed


class _Start(BaseModel):
    type: Literal["start"]
    conversation: str


class _Press(BaseModel):
    type: Literal["key"]
    key: str


class BrowserLine(StreamLine):
    def __init__(
        self, origins: Collection[str], rules: DialogueSettings, connection: Connection
    ) -> None:
        super().__init__()
        self._origins, self._rules, self._socket = origins, rules, WebSocket(connection)

    def open(self, until: float) -> str:
        self._accept(self._socket.request(until))
        return parsed(_Start, self._socket.receive(until) or "").conversation

    def close(self, ending: str | Refused) -> None:
        if ending and isinstance(ending, str):
            self._socket.send({"type": "ended", "outcome": ending})
        self._socket.close(ending)

    def show(self, output: Output) -> None:
        if isinstance(output, Say | Ask) and output.prompts:
            self._socket.send(
                {
                    "type": "prompt",
                    "text": caption(output.prompts, self._rules),
                    "digits": output.digits if isinstance(output, Ask) else None,
                }
            )

    def stop_playback(self) -> None:
        self._socket.send({"type": "clear"})

    def _accept(self, request: Request) -> None:
        """A browser always names the page's origin. An app need not."""
        if header(request, "Origin") not in ("", *self._origins):
            raise Refused("the page's origin is not in lines.browser.origins")
        self._socket.accept(request)

    def _send(self, audio: Audio) -> None:
        self._socket.send(to_pcm(audio))

    def _read(self, until: float) -> Audio | Key | None:
        message = self._socket.receive(until)
        if isinstance(message, str):
            return key_of(parsed(_Press, message).key)
        return None if message is None else audio_of(message)
