"""Inside a worker: the pjsua2 call that is on a line."""

import json
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import pjsua2 as pj

from portero.codecs.sip import KEYS
from portero.ivr.lines.sip.call_socket import CallSocket
from portero.ivr.lines.sip.port import FRAME_BYTES, Port
from portero.ivr.lines.sip.source_filter import RtpSourceFilter
from portero.ivr.lines.sip.wheel import IS_WHEEL
from portero.ivr.lines.sip.wire import Kind

_ASK_AFTER, _GIVE_UP_AFTER = 10, 18  # seconds without a sign of life
_WATCH_EVERY = 0.3  # seconds, once the kernel keeps other senders out
# Frames that are passed on together, since waking the server costs more than they do.
_BATCH, _BATCH_IN_A_PROMPT = 2, 6


class Leg(pj.Call):
    def __init__(
        self,
        account: Any,
        port: Port,
        sock: socket.socket,
        on_answer: Callable[[], None] | None = None,
        call_id: int = -1,
    ) -> None:
        super().__init__(account, call_id)
        self.port, self.server, self._on_answer = port, CallSocket(sock), on_answer
        self.started = self.ended = self.abandoned = False
        self._negotiated = self._held = self._asked = False
        self._alive = self._checked = self._watched = time.monotonic()
        self._stream = self._packets = 0
        self._source_filter: RtpSourceFilter | None = None
        port.playing.clear()
        port.keys.clear()

    def obey(self) -> None:
        """Carry out the server's commands. Raises `OSError` if it has gone."""
        for kind, payload, _ in self.server.commands():
            match kind:
                case Kind.PLAY:
                    self.port.playing += payload
                case Kind.STOP_PLAYBACK:
                    self.port.playing.clear()
                case Kind.REFER:
                    self._refer(**json.loads(payload))
                case Kind.PRESS:
                    with suppress(pj.Error):
                        self.dialDtmf(payload.decode())
                case Kind.HANG_UP:
                    self.end()
                    break

    def pass_on(self) -> None:
        """After each tick. The call is checked before what has arrived goes to the server.

        Keys wait for the ACK: one can overtake it, or come while a lost one is sent again.
        """
        port, server = self.port, self.server
        if self.abandoned and not port.playing:
            self.end()
        if self.ended or not self.started:
            return
        server.audio += port.take_frame()
        prompting = len(port.playing) > _BATCH_IN_A_PROMPT * FRAME_BYTES and not port.keys
        if len(server.audio) >= (_BATCH_IN_A_PROMPT if prompting else _BATCH) * FRAME_BYTES:
            is_filtered = self._source_filter and self._source_filter.only_sender
            if (now := time.monotonic()) > self._watched + _WATCH_EVERY or not is_filtered:
                self._watched = now
                self._watch(now)
            self._flush()

    def end(self, why: str = "") -> None:
        if why:
            self.server.discard()
            self.port.keys.clear()
        self.finish(why)
        with suppress(pj.Error):
            self.hangup(pj.CallOpParam())

    def finish(self, why: str) -> None:
        """Tell the server that the call is over."""
        if not self.ended:
            if self._source_filter:
                self._source_filter.remove()
            self._flush()
            self.server.tell(Kind.ENDED, why.encode(errors="replace"))
            self.server.flush()
            self.ended = True

    def onCallState(self, _: Any) -> None:
        info = self.getInfo()
        if info.state == pj.PJSIP_INV_STATE_DISCONNECTED:
            self.finish(f"{info.lastStatusCode} {info.lastReason}" * (not self.started))
        elif info.state == pj.PJSIP_INV_STATE_CONFIRMED and not self.started and not self.ended:
            self.started, self._alive = True, time.monotonic()
            if self._negotiated:  # or `_watch` will end it
                self._on_answer() if self._on_answer else self.server.tell(Kind.ANSWERED)

    def onCallMediaState(self, _: Any) -> None:
        info = self.getInfo()
        self._negotiated = True
        streams = [each for each in info.media if each.type == pj.PJMEDIA_TYPE_AUDIO]
        active = [each.index for each in streams if each.status == pj.PJSUA_CALL_MEDIA_ACTIVE]
        if self.ended:
            return
        if active:
            self._stream = active[0]
            self._expect_media()
            media = self.getAudioMedia(-1)  # the active one; its index is wrong after video
            media.startTransmit(self.port)
            self.port.startTransmit(media)
        if self.started and self._held == bool(active):
            self._held = not active
            self.server.tell(Kind.HOLD if self._held else Kind.RESUME)

    def onCreateMediaTransport(self, created: Any) -> None:
        if IS_WHEEL:
            self.port.key_tap.insert(int(created.mediaTp))

    def onDtmfDigit(self, key: Any) -> None:
        if key.digit in tuple(KEYS):
            by_info = key.method == pj.PJSUA_DTMF_METHOD_SIP_INFO
            self.port.keys.append((Kind.INFO_KEY if by_info else Kind.KEY, key.digit))

    def onCallTsxState(self, change: Any) -> None:
        if change.e.body.tsxState.type == pj.PJSIP_EVENT_RX_MSG:
            self._alive, self._asked = time.monotonic(), False

    def onCallTransferStatus(self, status: Any) -> None:
        self.server.tell(Kind.REFERRED, b"%d" % status.statusCode)

    def onCallTransferRequest(self, request: Any) -> None:
        request.statusCode = pj.PJSIP_SC_FORBIDDEN  # or a caller could make Portero dial out

    def onCallReplaceRequest(self, request: Any) -> None:
        request.statusCode = pj.PJSIP_SC_FORBIDDEN

    def _refer(self, target: str, headers: dict[str, str]) -> None:
        """The headers go both in the REFER, for a PBX, and in the address, for a phone."""
        query = urlencode(headers, quote_via=quote)
        try:
            self.xfer(f"<{target}?{query}>" if query else f"<{target}>", with_headers(headers))
        except pj.Error:
            self.server.tell(Kind.REFERRED, b"500")

    def _flush(self) -> None:
        if not self.ended:
            for kind, key in self.port.keys:
                self.server.tell(kind, key.encode())
            self.port.keys.clear()
            self.server.flush()

    def _watch(self, now: float) -> None:
        if not self._negotiated:
            self.end("the caller gave no usable SDP")
            return
        try:
            self._watch_source(now)
            if now > self._checked + 2 and not self.ended:
                self._checked = now
                self._watch_life(now)
        except pj.Error:  # there is no media during a new offer
            pass

    def _expect_media(self) -> None:
        """An offer that only refreshes the session opens no way for another sender."""
        local = self.getMedTransportInfo(self._stream).localRtpName
        announced = self.getStreamInfo(self._stream).remoteRtpAddress
        old = self._source_filter
        if old and (old.local, old.announced) == (local, announced) and not self._held:
            return
        if old:
            old.remove()
        previous = old.sender if old else ""
        self._source_filter = RtpSourceFilter(local, announced, previous, time.monotonic())

    def _watch_source(self, now: float) -> None:
        if (source := self._source_filter) and not self._held:
            latest = source.only_sender or self.getMedTransportInfo(self._stream).srcRtpName
            if source.is_hijacked(latest, now):
                self.end("the media came from another address")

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


def with_headers(headers: dict[str, str]) -> Any:
    parameters = pj.CallOpParam(True)
    parameters.opt.videoCount = 0
    for name, value in headers.items():
        header = pj.SipHeader()
        header.hName, header.hValue = name, value
        parameters.txOption.headers.append(header)
    return parameters
