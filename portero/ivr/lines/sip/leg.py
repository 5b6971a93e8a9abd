"""Inside a worker: the pjsua2 call that is on a line."""

import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

import pjsua2 as pj

from portero.codecs.sip import KEYS
from portero.ivr.lines.sip.port import SILENCE, Port
from portero.ivr.lines.sip.source_filter import RtpSourceFilter
from portero.ivr.lines.sip.wheel import native
from portero.ivr.lines.sip.wire import Kind

_FRAME_TIME = 0.02
_ASK_AFTER, _GIVE_UP_AFTER = 10, 18  # seconds without a sign of life


class Leg(pj.Call):
    def __init__(self, account: Any, port: Port, invite: bytes, call_id: int = -1) -> None:
        super().__init__(account, call_id)
        self.port, self._invite = port, invite
        self.started = self.ended = self._negotiated = self._held = self._asked = False
        self._alive = self._checked = time.monotonic()
        self._stream = self._packets = 0
        self._source_filter: RtpSourceFilter | None = None
        port.inbound.clear()
        port.outbound.clear()
        port.serial = (port.serial + 1) % 256

    def watch(self) -> None:
        """Check the call, before the audio and keys that have arrived are passed on."""
        if not self.started:
            return
        if not self._negotiated:
            self.end("the caller gave no usable SDP")
        now = time.monotonic()
        while now > self.port.heard_at + 10 * _FRAME_TIME:  # on hold, pjsua2 gives no frames
            self.port.heard_at += _FRAME_TIME
            self._tell(Kind.AUDIO, SILENCE)
        with suppress(pj.Error):  # there is no media during a new offer
            self._watch_source(now)
            if now > self._checked + 2 and not self.ended:
                self._checked = now
                self._watch_life(now)

    def end(self, why: str = "") -> None:
        if why:
            self.port.inbound.clear()
        self.finish(why)
        with suppress(pj.Error):
            self.hangup(pj.CallOpParam())

    def finish(self, why: str) -> None:
        """Tell the server that the call is over."""
        if not self.ended:
            if self._source_filter:
                self._source_filter.remove()
            self.port.listening = False
            self._tell(Kind.ENDED, why.encode(errors="replace"))
            self.ended = True
            self.port.flush()

    def refer(self, target: str, headers: dict[str, str]) -> None:
        """The headers go both in the REFER, for a PBX, and in the address, for a phone."""
        query = urlencode(headers, quote_via=quote)
        try:
            self.xfer(f"<{target}?{query}>" if query else f"<{target}>", with_headers(headers))
        except pj.Error:
            self._tell(Kind.REFERRED, b"500")

    def onCallState(self, _: Any) -> None:
        info = self.getInfo()
        if info.state == pj.PJSIP_INV_STATE_DISCONNECTED:
            self.finish(f"{info.lastStatusCode} {info.lastReason}" * (not self.started))
        elif info.state == pj.PJSIP_INV_STATE_CONFIRMED and not self.started and not self.ended:
            # A key can overtake the ACK, or come while a lost one is sent again.
            self.port.inbound.appendleft((Kind.RING, self._invite))
            self.port.heard_at = self._alive = time.monotonic()
            self.started = self.port.listening = True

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
            media = self.getAudioMedia(
                -1
            )  # the active one; its index is wrong if video comes first
            media.startTransmit(self.port)
            self.port.startTransmit(media)
        if self.started and self._held == bool(active):
            self._held = not active
            self._tell(Kind.HOLD if self._held else Kind.RESUME)

    def onCreateMediaTransport(self, created: Any) -> None:
        if native.IS_WHEEL:
            self.port.key_tap.insert(int(created.mediaTp))

    def onDtmfDigit(self, key: Any) -> None:
        if key.digit in tuple(KEYS):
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
        if self._source_filter and not self._held:
            latest = self.getMedTransportInfo(self._stream).srcRtpName
            if self._source_filter.is_hijacked(latest, now):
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

    def _tell(self, kind: Kind, payload: bytes = b"") -> None:
        if not self.ended:
            self.port.inbound.append((kind, payload))


def with_headers(headers: dict[str, str]) -> Any:
    parameters = pj.CallOpParam(True)
    parameters.opt.videoCount = 0
    for name, value in headers.items():
        header = pj.SipHeader()
        header.hName, header.hValue = name, value
        parameters.txOption.headers.append(header)
    return parameters
