"""Inside a worker: one line's media port, and the pjsua2 call that is on it."""

import ctypes
import json
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import pjsua2 as pj

from portero.ivr.sip.wire import Kind, send

_FRAME_BYTES, _FRAME_TIME = 320, 0.02
_SILENCE = bytes(_FRAME_BYTES)
_SETTLING = 1.0  # seconds after a new offer in which the media's source may change
_ASK_AFTER, _GIVE_UP_AFTER = 10, 18  # seconds without a sign of life


class Port(pj.AudioMediaPort):
    """Made once for a line and never freed. Its callbacks run on pjsua2's media thread."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self.connection = connection
        self.serial = 0
        self.leg: Leg | None = None
        self.inbound: deque[tuple[Kind, bytes]] = deque()
        self.outbound: deque[bytes] = deque()
        form = pj.MediaFormatAudio()
        form.init(pj.PJMEDIA_FORMAT_L16, 8000, 1, 20_000, 16)
        self.createPort("line", form)

    def onFrameRequested(self, frame: Any) -> None:
        try:
            pcm = self.outbound.popleft()
        except IndexError:
            pcm = _SILENCE
        frame.type = pj.PJMEDIA_FRAME_TYPE_AUDIO
        frame.buf = pj.ByteVector(pcm)

    def onFrameReceived(self, frame: Any) -> None:
        if (leg := self.leg) and leg.started:
            buffer = frame.buf
            pcm = _SILENCE
            if frame.type == pj.PJMEDIA_FRAME_TYPE_AUDIO and buffer.size() == _FRAME_BYTES:
                # A std::vector begins with its data's address. bytes(buffer) is 90 times slower.
                pcm = ctypes.string_at(
                    ctypes.c_size_t.from_address(int(buffer.this)).value, _FRAME_BYTES
                )
            self.inbound.append((Kind.AUDIO, pcm))
            leg.clock = time.monotonic()

    def play(self, pcm: bytes) -> None:
        starts = range(0, len(pcm), _FRAME_BYTES)
        self.outbound.extend(
            pcm[at : at + _FRAME_BYTES].ljust(_FRAME_BYTES, b"\0") for at in starts
        )

    def flush(self) -> None:
        with suppress(OSError):  # the owner has gone, which the worker will notice
            while self.inbound:
                kind, payload = self.inbound.popleft()
                send(self.connection, kind, self.serial, payload)


class Leg(pj.Call):
    def __init__(self, account: Any, port: Port, ring: dict[str, Any], call_id: int = -1) -> None:
        super().__init__(account, call_id)
        self._port, self._ring = port, ring
        self.started = self.ended = self._held = self._asked = False
        self.clock = self._alive = self._offered = self._checked = time.monotonic()
        self._source, self._stream, self._packets = "", 0, 0
        port.inbound.clear()
        port.outbound.clear()
        port.serial = (port.serial + 1) % 256
        port.leg = self

    def watch(self) -> None:
        """Before what has arrived is passed on."""
        if not self.started:
            return
        now = time.monotonic()
        while now > self.clock + 10 * _FRAME_TIME:  # on hold, pjsua2 gives no frames
            self.clock += _FRAME_TIME
            self._tell(Kind.AUDIO, _SILENCE)
        with suppress(pj.Error):  # there is no media during a new offer
            self._watch_source(now)
            if now > self._checked + 2 and not self.ended:
                self._checked = now
                self._watch_life(now)

    def end(self, why: str = "") -> None:
        if why:
            self._port.inbound.clear()
        self._finish(why)
        with suppress(pj.Error):
            self.hangup(pj.CallOpParam())

    def refer(self, target: str, headers: dict[str, str]) -> None:
        """The headers go both in the REFER, for a PBX, and in the address, for a phone."""
        query = "&".join(f"{name}={value}" for name, value in headers.items())
        try:
            self.xfer(f"<{target}?{query}>" if query else f"<{target}>", with_headers(headers))
        except pj.Error:
            self._tell(Kind.REFERRED, b"500")

    def onCallState(self, _: Any) -> None:
        info = self.getInfo()
        if info.state == pj.PJSIP_INV_STATE_DISCONNECTED:
            self._finish(f"{info.lastStatusCode} {info.lastReason}" * (not self.started))
        elif info.state == pj.PJSIP_INV_STATE_CONFIRMED and not self.started and not self.ended:
            self._tell(Kind.RING, json.dumps(self._ring).encode())
            self.clock = self._alive = time.monotonic()
            self.started = True

    def onCallMediaState(self, _: Any) -> None:
        info = self.getInfo()
        self._offered = time.monotonic() if self.started else 0
        streams = [each for each in info.media if each.type == pj.PJMEDIA_TYPE_AUDIO]
        active = [each.index for each in streams if each.status == pj.PJSUA_CALL_MEDIA_ACTIVE]
        if self.ended:
            return
        if active:
            self._stream = active[0]
            media = self.getAudioMedia(active[0])
            media.startTransmit(self._port)
            self._port.startTransmit(media)
        if self.started and self._held == bool(active):
            self._held = not active
            self._tell(Kind.HOLD if self._held else Kind.RESUME)

    def onDtmfDigit(self, key: Any) -> None:
        if self.started and key.digit in tuple("0123456789*#"):
            by_info = key.method == pj.PJSUA_DTMF_METHOD_SIP_INFO
            self._tell(Kind.INFO_KEY if by_info else Kind.KEY, key.digit.encode())

    def onCallTsxState(self, change: Any) -> None:
        if change.e.body.tsxState.type == pj.PJSIP_EVENT_RX_MSG:
            self._alive, self._asked = time.monotonic(), False

    def onCallTransferStatus(self, status: Any) -> None:
        self._tell(Kind.REFERRED, b"%d" % status.statusCode)

    def onCallTransferRequest(self, request: Any) -> None:
        request.statusCode = pj.PJSIP_SC_FORBIDDEN  # or a caller could make Portero dial out

    def onCallReplaceRequest(self, request: Any) -> None:
        request.statusCode = pj.PJSIP_SC_FORBIDDEN

    def _watch_source(self, now: float) -> None:
        """pjsua2 follows any sender who persists, and has no setting against it."""
        transport = self.getMedTransportInfo(self._stream)
        source = transport.srcRtpName
        if self._source and source != self._source and now > self._offered + _SETTLING:
            self.end("the media came from another address")
        self._source = source

    def _watch_life(self, now: float) -> None:
        """A phone may send no media in silence or on hold, but then it answers OPTIONS."""
        if not self._held:
            statistics = self.getStreamStat(self._stream)
            if (packets := statistics.rtcp.rxStat.pkt) != self._packets:
                self._packets, self._alive, self._asked = packets, now, False
        if now > self._alive + _GIVE_UP_AFTER:
            self.end("the caller vanished")
        elif now > self._alive + _ASK_AFTER and not self._asked:
            self._asked = True
            request = pj.CallSendRequestParam()
            request.method = "OPTIONS"
            self.sendRequest(request)

    def _tell(self, kind: Kind, payload: bytes = b"") -> None:
        if not self.ended:
            self._port.inbound.append((kind, payload))

    def _finish(self, why: str) -> None:
        if not self.ended:
            self._port.leg = None
            self._tell(Kind.ENDED, why.encode())
            self.ended = True
            self._port.flush()


def with_headers(headers: dict[str, str]) -> Any:
    parameters = pj.CallOpParam(True)
    parameters.opt.videoCount = 0
    for name, value in headers.items():
        header = pj.SipHeader()
        header.hName, header.hValue = name, value
        parameters.txOption.headers.append(header)
    return parameters
