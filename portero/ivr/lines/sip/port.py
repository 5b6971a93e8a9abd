"""Inside a worker: one line's audio, between pjsua2 and the line's call."""

from typing import Any

import pjsua2 as pj

from portero.ivr.lines.sip.wheel.keys import KeyTap
from portero.ivr.lines.sip.wheel.vectors import Vector, audio_of
from portero.ivr.lines.sip.wire import Kind

FRAME_BYTES = 320
_SILENCE = bytes(FRAME_BYTES)
_AUDIO = pj.PJMEDIA_FRAME_TYPE_AUDIO


class Port(pj.AudioMediaPort):
    """Made once for a line, and never freed."""

    def __init__(self) -> None:
        super().__init__()
        self.playing = bytearray()
        self.keys: list[tuple[Kind, str]] = []
        self.key_tap = KeyTap(lambda key: self.keys.append((Kind.KEY, key)))
        self._heard, self._sent = b"", Vector(FRAME_BYTES)
        form = pj.MediaFormatAudio()
        form.init(pj.PJMEDIA_FORMAT_L16, 8000, 1, 20_000, 16)
        self.createPort("line", form)

    def onFrameRequested(self, frame: Any) -> None:
        if self.playing:  # otherwise pjsua2 sends silence
            pcm = self.playing[:FRAME_BYTES].ljust(FRAME_BYTES, b"\0")
            del self.playing[:FRAME_BYTES]
            frame.type, frame.buf = _AUDIO, self._sent.holding(pcm)

    def onFrameReceived(self, frame: Any) -> None:
        self._heard = audio_of(frame)

    def take_frame(self) -> bytes:
        """Silence if the last tick brought none, as on hold."""
        heard, self._heard = self._heard, b""
        return heard if len(heard) == FRAME_BYTES else _SILENCE
