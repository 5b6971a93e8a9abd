"""Inside a worker: the pjsua2 call that is on a line."""

import json
import time
from contextlib import suppress
from typing import Any

import pjsua2 as pj

from portero.ivr.lines.sip.port import SILENCE, Port
from portero.ivr.lines.sip.source_filter import RtpSourceFilter
from portero.ivr.lines.sip.wire import Kind

_FRAME_TIME = 0.02
_SETTLING = 1.0  # seconds after a new offer in which the media's source may change
_PERSISTENT = 10  # packets from another source within two seconds; fewer are strays
_ASK_AFTER, _GIVE_UP_AFTER = 10, 18  # seconds without a sign of life


class Leg(pj.Call):
    def __init__(
        self, account: Any, port: Port, call_info: dict[str, Any], call_id: int = -1
    ) -> None:
        super().__init__(account, call_id)
        self.port, self._call_info = port, call_info
        self.started = self.ended = self._held = self._asked = False
        self._alive = self._offered = self._checked = time.monotonic()
        self._source, self._stream, self._packets = "", 0, 0
        self._source_filter: RtpSourceFilter | None = None
        port.inbound.clear()
        port.outbound.clear()
        port.serial = (port.serial + 1) % 256

    def watch(self) -> None:
        """Before what has arrived is passed on."""
        if not self.started:
            return
        now = time.monotonic()
        while now > self.port.heard_at + 10 * _FRAME_TIME:  # on hold, pjsua2 gives no frames
            self.port.heard_at += _FRAME_TIME
            self._tell(Kind.AUDIO, SILENCE)
        with suppress(pj.Error):  # there is no media during a new offer
            self._watch_source(now)
            if now > self._checked + 2 and not self.ended:
                self._checked = now
                self._watch_life(now)
                if self._source_filter:
                    self._source_filter.count_afresh()

    def end(self, why: str = "") -> None:
        if why:
            self.port.inbound.clear()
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
            self._tell(Kind.RING, json.dumps(self._call_info).encode())
            self.port.heard_at = self._alive = time.monotonic()
            self.started = self.port.listening = True

    def onCallMediaState(self, _: Any) -> None:
        info = self.getInfo()
        self._offered = time.monotonic() if self.started else 0
        self._forget_source()
        streams = [each for each in info.media if each.type == pj.PJMEDIA_TYPE_AUDIO]
        active = [each.index for each in streams if each.status == pj.PJSUA_CALL_MEDIA_ACTIVE]
        if self.ended:
            return
        if active:
            self._stream = active[0]
            media = self.getAudioMedia(active[0])
            media.startTransmit(self.port)
            self.port.startTransmit(media)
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
        if self._source_filter:
            moved = self._source_filter.kept_out >= _PERSISTENT
        elif now > self._offered + _SETTLING:
            transport = self.getMedTransportInfo(self._stream)
            source = transport.srcRtpName
            moved = self._source not in ("", source)
            if source and not self._source:
                with suppress(OSError):  # then it can only be watched
                    self._source_filter = RtpSourceFilter(transport.localRtpName, source)
            self._source = source
        else:
            return
        if moved:
            self.end("the media came from another address")

    def _forget_source(self) -> None:
        if self._source_filter:
            self._source_filter.lower()
        self._source_filter, self._source = None, ""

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

    def _finish(self, why: str) -> None:
        if not self.ended:
            self._forget_source()
            self.port.listening = False
            self._tell(Kind.ENDED, why.encode())
            self.ended = True
            self.port.flush()


def with_headers(headers: dict[str, str]) -> Any:
    parameters = pj.CallOpParam(True)
    parameters.opt.videoCount = 0
    for name, value in headers.items():
        header = pj.SipHeader()
        header.hName, header.hValue = name, value
        parameters.txOption.headers.append(header)
    return parameters
