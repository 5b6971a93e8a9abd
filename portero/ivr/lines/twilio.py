"""Twilio's Media Streams, both ways: JSON messages with µ-law audio, over a WebSocket.

https://www.twilio.com/docs/voice/media-streams/websocket-messages
"""

import base64

from pydantic import Base64Bytes, BaseModel, Field
from twilio.request_validator import RequestValidator

from portero.codecs.audio import Audio
from portero.codecs.catalogue import codec
from portero.config.lines import TwilioSettings
from portero.ivr.lines.connection import Connection, Refused
from portero.ivr.lines.line import HungUp, Key
from portero.ivr.lines.stream import StreamLine, key_of
from portero.ivr.lines.websocket import WebSocket, header, parsed


class _Start(BaseModel):
    stream: str = Field(alias="streamSid")
    parameters: dict[str, str] = Field({}, alias="customParameters")


class _Media(BaseModel):
    track: str = "inbound"
    payload: Base64Bytes


class _Dtmf(BaseModel):
    digit: str


class _Message(BaseModel):
    event: str
    start: _Start | None = None
    media: _Media | None = None
    dtmf: _Dtmf | None = None


class TwilioLine(StreamLine):
    def __init__(self, settings: TwilioSettings, connection: Connection) -> None:
        super().__init__()
        self._settings, self._socket, self._stream = settings, WebSocket(connection), ""
        self._encode, self._decode = codec("ulaw").encoder(), codec("ulaw").decoder()

    def open(self, until: float) -> str:
        request = self._socket.request(until)
        if not self._is_twilio(header(request, "X-Twilio-Signature")):
            raise Refused("X-Twilio-Signature does not fit lines.twilio.url and auth_token")
        self._socket.accept(request)
        while (start := self._next(until).start) is None:
            pass  # "connected" comes first
        if "conversation" not in start.parameters:
            raise Refused('the <Stream> needs <Parameter name="conversation" value="ITS ID"/>')
        self._stream = start.stream
        return start.parameters["conversation"]

    def close(self, ending: str | Refused) -> None:
        """Twilio then goes on to the verb after <Connect>."""
        self._socket.close(ending)

    def stop_playback(self) -> None:
        self._socket.send({"event": "clear", "streamSid": self._stream})

    def _send(self, audio: Audio) -> None:
        media = {"payload": base64.b64encode(b"".join(self._encode(audio))).decode()}
        self._socket.send({"event": "media", "streamSid": self._stream, "media": media})

    def _read(self, until: float) -> Audio | Key | None:
        match self._next(until):
            case _Message(event="media", media=_Media(track="inbound", payload=payload)) if payload:
                return self._decode(payload)
            case _Message(event="dtmf", dtmf=_Dtmf(digit=digit)):
                return key_of(digit)
            case _Message(event="stop"):
                raise HungUp
        return None

    def _next(self, until: float) -> _Message:
        message = self._socket.receive(until)
        return _Message(event="") if message is None else parsed(_Message, message)

    def _is_twilio(self, signature: str) -> bool:
        """Twilio's docs say that it may sign a WebSocket's address with a slash at the end."""
        validator = RequestValidator(self._settings.auth_token.get_secret_value())
        url = self._settings.url
        return any(validator.validate(each, {}, signature) for each in (url, f"{url}/"))
