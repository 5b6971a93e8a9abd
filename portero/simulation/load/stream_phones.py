"""Callers on the lines over TCP, in the place of Asterisk, Twilio or a browser."""

import base64
import json
import socket
import time
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator

from twilio.request_validator import RequestValidator
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.protocol import State
from websockets.uri import parse_uri

from portero.codecs.audio import FRAME_TIME, Audio, frames, from_pcm, silence, to_pcm
from portero.config.fields import split_address
from portero.config.lines import LinesSettings
from portero.ivr.lines.audiosocket import Kind, message, take_message
from portero.ivr.lines.line import HungUp
from portero.simulation.load.phone import from_ulaw, to_ulaw

SILENT = silence(FRAME_TIME)


class StreamPhone(ABC):
    """A `Handset`. It plays a frame for each it sends."""

    def __init__(self, address: str) -> None:
        self._socket = socket.create_connection(split_address(address))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._playing, self._heard = deque[Audio](), deque[tuple[float, Audio]]()
        self._keys, self._is_over = deque[str](), False

    def speak(self, audio: Audio) -> None:
        try:
            keys = [self._key(self._keys.popleft()) for _ in range(len(self._keys))]
            self._socket.sendall(b"".join([*keys, self._audio(audio)]))
            if not (data := self._socket.recv(1 << 20, socket.MSG_DONTWAIT)):
                raise ConnectionError
            self._take(data)
        except BlockingIOError:
            pass
        except OSError:
            self._is_over = True
        self._heard.append((time.time(), self._playing.popleft() if self._playing else SILENT))

    def press(self, key: str) -> None:
        """It goes with the next frame, so that only one thread writes."""
        self._keys.append(key)

    def listen(self) -> Iterator[tuple[float, Audio]]:
        while self._heard:
            yield self._heard.popleft()
        if self._is_over and not self._playing:
            raise HungUp

    def close(self) -> None:
        self._socket.close()

    @abstractmethod
    def _audio(self, audio: Audio) -> bytes: ...
    @abstractmethod
    def _key(self, key: str) -> bytes: ...
    @abstractmethod
    def _take(self, data: bytes) -> None: ...


class AudioSocketPhone(StreamPhone):
    def __init__(self, lines: LinesSettings, conversation: str) -> None:
        assert lines.audiosocket
        super().__init__(lines.audiosocket.listen)
        self._unread = bytearray()
        self._socket.sendall(message(Kind.UUID, uuid.UUID(conversation).bytes))

    def _audio(self, audio: Audio) -> bytes:
        return message(Kind.AUDIO, to_pcm(audio))

    def _key(self, key: str) -> bytes:
        return message(Kind.DTMF, key.encode())

    def _take(self, data: bytes) -> None:
        self._unread += data
        while taken := take_message(self._unread):
            if any(payload := taken[1]):  # it plays silence anyway, and this would only queue up
                self._playing.append(from_pcm(payload))


class WebSocketPhone(StreamPhone):
    def __init__(self, address: str, headers: dict[str, str]) -> None:
        super().__init__(address)
        self._protocol = protocol = ClientProtocol(parse_uri(f"ws://{address}"), max_size=None)
        (request := protocol.connect()).headers.update(headers)
        protocol.send_request(request)
        self._socket.sendall(self._pending())
        while protocol.state is State.CONNECTING and (data := self._socket.recv(4096)):
            protocol.receive_data(data)

    def _packed(self, content: bytes | dict[str, object]) -> bytes:
        if self._protocol.state is not State.OPEN:
            raise ConnectionError
        if isinstance(content, bytes):
            self._protocol.send_binary(content)
        else:
            self._protocol.send_text(json.dumps(content).encode())
        return self._pending()

    def _pending(self) -> bytes:
        return b"".join(self._protocol.data_to_send())

    def _take(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        for frame in self._protocol.events_received():
            if isinstance(frame, Frame) and frame.opcode is Opcode.BINARY:
                self._playing.extend(frames(from_pcm(bytes(frame.data))))
            elif isinstance(frame, Frame) and frame.opcode is Opcode.TEXT:
                said = json.loads(bytes(frame.data))
                if "clear" in (said.get("type"), said.get("event")):
                    self._playing.clear()
                elif media := said.get("media"):
                    self._playing.extend(frames(from_ulaw(base64.b64decode(media["payload"]))))


class BrowserPhone(WebSocketPhone):
    def __init__(self, lines: LinesSettings, conversation: str) -> None:
        assert lines.browser
        super().__init__(lines.browser.listen, {})
        self._socket.sendall(self._packed({"type": "start", "conversation": conversation}))

    def _audio(self, audio: Audio) -> bytes:
        return self._packed(to_pcm(audio))

    def _key(self, key: str) -> bytes:
        return self._packed({"type": "key", "key": key})


class TwilioPhone(WebSocketPhone):
    def __init__(self, lines: LinesSettings, conversation: str) -> None:
        twilio = lines.twilio
        assert twilio
        signer = RequestValidator(twilio.auth_token.get_secret_value())
        signature = signer.compute_signature(twilio.url, {})
        super().__init__(twilio.listen, {"X-Twilio-Signature": signature})
        start = {"streamSid": "MZ1", "customParameters": {"conversation": conversation}}
        self._socket.sendall(self._packed({"event": "start", "start": start}))

    def _audio(self, audio: Audio) -> bytes:
        payload = base64.b64encode(to_ulaw(audio.tobytes())).decode()
        return self._packed({"event": "media", "media": {"payload": payload}})

    def _key(self, key: str) -> bytes:
        return self._packed({"event": "dtmf", "dtmf": {"digit": key}})


PHONES: dict[str, Callable[[LinesSettings, str], StreamPhone]] = {
    "audiosocket": AudioSocketPhone,
    "twilio": TwilioPhone,
    "browser": BrowserPhone,
}
