"""Asterisk's AudioSocket: messages of a kind, a length and a payload, over TCP.

https://docs.asterisk.org/Configuration/Channel-Drivers/AudioSocket/
"""

import ipaddress
import struct
import uuid
from enum import IntEnum

import numpy as np

from portero.codecs.audio import FRAME, Audio, frames, to_pcm
from portero.config.lines import AudioSocketSettings
from portero.ivr.lines.connection import Connection, Refused
from portero.ivr.lines.line import HungUp, Key
from portero.ivr.lines.playback import Playback
from portero.ivr.lines.stream import StreamLine, audio_of, key_of

HEADER = struct.Struct(">BH")


class Kind(IntEnum):
    HANG_UP = 0x00
    UUID = 0x01
    DTMF = 0x03
    AUDIO = 0x10  # 16-bit, 8 kHz, little-endian
    ERROR = 0xFF


_HEAD = HEADER.pack(Kind.AUDIO, 2 * FRAME)


def message(kind: Kind, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, len(payload)) + payload


def take_message(unread: bytearray) -> tuple[int, bytes] | None:
    """Its kind and payload, if a whole one has come."""
    if len(unread) < (end := HEADER.size + int.from_bytes(unread[1:3], "big")):
        return None
    kind, payload = unread[0], bytes(unread[HEADER.size : end])
    del unread[:end]
    return kind, payload


class AudioSocketLine(StreamLine):
    def __init__(self, settings: AudioSocketSettings, connection: Connection) -> None:
        super().__init__()
        self._allow, self._connection = settings.allow, connection
        self._unread = bytearray()
        self._playback = Playback(connection, _HEAD + bytes(2 * FRAME))

    def open(self, until: float) -> str:
        address = ipaddress.ip_address(self._connection.address)
        if self._allow and not any(address in network for network in self._allow):
            raise Refused("its address is not in lines.audiosocket.allow")
        kind, payload = self._next(until)
        if kind != Kind.UUID or len(payload) != 16:
            raise Refused("the first message should be a UUID")
        return str(uuid.UUID(bytes=payload))

    def close(self, ending: str | Refused) -> None:
        self.stop_playback()
        self._connection.write(message(Kind.HANG_UP))

    def receive(self) -> Audio | Key:
        """A frame goes out for each that comes in.

        Asterisk keeps no queue, so it needs them at that pace; and it drops a call after 2 s in
        which neither side has sent any.
        """
        received = super().receive()
        if not isinstance(received, Key):
            self._playback.advance()
        return received

    def stop_playback(self) -> None:
        self._playback.clear()

    def _send(self, audio: Audio) -> None:
        pcm = np.frombuffer(to_pcm(frames(audio)), "<i2").reshape(-1, FRAME)
        self._playback.add([_HEAD + frame.tobytes() for frame in pcm])

    def _read(self, until: float) -> Audio | Key | None:
        kind, payload = self._next(until)
        match kind:
            case Kind.AUDIO:
                return audio_of(payload)
            case Kind.DTMF:
                return key_of(payload.decode("latin-1"))
            case Kind.HANG_UP | Kind.ERROR:
                raise HungUp
        raise Refused(f"a message of kind {kind:#04x}; send audio as slin, at 8 kHz")

    def _next(self, until: float) -> tuple[int, bytes]:
        while not (taken := take_message(self._unread)):
            self._unread += self._connection.read(until)
        return taken
