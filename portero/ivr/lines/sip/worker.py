"""A worker process: pjsua2 with a few lines. Its orders come as JSON on standard input.

It writes a line to standard output every second, and stops when its owner has gone.
"""

import base64
import ctypes
import ipaddress
import json
import os
import queue
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any
from urllib.parse import unquote

import pjsua2 as pj

from portero.errors import PorteroError
from portero.ivr.lines.sip import g729, wire
from portero.ivr.lines.sip.leg import Leg, with_headers
from portero.ivr.lines.sip.port import Port
from portero.ivr.lines.sip.wire import Kind
from portero.ivr.lines.sip.worker_config import ACCEPT, REFUSE, RTP_PORTS, WorkerConfig

_CODECS = ("PCMA/8000", "PCMU/8000", "G722/16000", "G729/8000", "GSM/8000")
_MOST_JITTER = 300  # milliseconds
_SRTP = {
    "off": pj.PJMEDIA_SRTP_DISABLED,
    "optional": pj.PJMEDIA_SRTP_OPTIONAL,
    "required": pj.PJMEDIA_SRTP_MANDATORY,
}


class Worker(pj.Account):
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._endpoint = _endpoint(config)
        super().__init__()
        self._allowed = [ipaddress.ip_network(network) for network in config.allow]
        self._ports = [Port(Connection(descriptor)) for descriptor in config.connections]
        self._legs: dict[int, Leg] = {}
        self._inbox: queue.SimpleQueue[tuple[Port, int, int, bytes] | None] = queue.SimpleQueue()
        self._refusing = False
        self.create(_account(config))
        signal.signal(REFUSE, lambda *_: setattr(self, "_refusing", True))
        signal.signal(ACCEPT, lambda *_: setattr(self, "_refusing", False))

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        beat = 0.0
        while self._obey():
            self._pump()
            if time.monotonic() > beat:
                beat = time.monotonic() + 1
                _report("alive")
        self._apologise()

    def onIncomingCall(self, call: Any) -> None:
        self._keep(None, call.callId)
        message = call.rdata.wholeMsg.partition("\r\n\r\n")[0]
        address = call.rdata.srcAddress.rpartition(":")[0]
        port = next((port for port in self._ports if not self._leg_on(port)), None)
        if not any(ipaddress.ip_address(address) in network for network in self._allowed):
            pj.Call(self, call.callId).hangup(_status(pj.PJSIP_SC_FORBIDDEN))
        elif port is None or self._refusing:
            pj.Call(self, call.callId).hangup(_status(pj.PJSIP_SC_BUSY_HERE))
        else:
            leg = Leg(self, port, _call_info(message, address), call.callId)
            self._keep(leg, call.callId)
            try:
                leg.answer(_status(pj.PJSIP_SC_OK))
            except pj.Error as error:
                leg.end(error.reason)

    def onRegState(self, state: Any) -> None:
        _report(f"registration: {state.code} {state.reason}")

    def onIncomingSubscribe(self, request: Any) -> None:
        request.code = pj.PJSIP_SC_FORBIDDEN

    def _keep(self, leg: Leg | None, call_id: int) -> None:
        """A call's destructor hangs up whichever call has its id, so it must not run late."""
        if old := self._legs.pop(call_id, None):
            old.thisown = False
        if leg:
            self._legs[call_id] = leg

    def _leg_on(self, port: Port) -> Leg | None:
        return next(
            (leg for leg in self._legs.values() if leg.port is port and not leg.ended), None
        )

    def _pump(self) -> None:
        self._endpoint.libHandleEvents(40 if self._legs else 100)
        self._legs = {call_id: leg for call_id, leg in self._legs.items() if not leg.ended}
        for leg in list(self._legs.values()):
            if not leg.port.can_wait:
                leg.watch()
                leg.port.flush()

    def _listen(self) -> None:
        """On its own thread, so that the owner never waits, and a prompt starts at once."""
        ports: dict[object, Port] = {port.connection: port for port in self._ports}
        with suppress(EOFError, OSError):
            while True:
                for ready in wait([port.connection for port in self._ports]):
                    port = ports[ready]
                    kind, serial, payload = wire.receive(port.connection)
                    if kind == Kind.PLAY and serial == port.serial:
                        port.play(payload)
                    elif kind == Kind.STOP_PLAYBACK and serial == port.serial:
                        port.outbound.clear()
                    else:
                        self._inbox.put((port, kind, serial, payload))
        self._inbox.put(None)

    def _obey(self) -> bool:
        while not self._inbox.empty():
            if (order := self._inbox.get()) is None:
                return False
            port, kind, serial, payload = order
            if kind == Kind.DIAL:
                self._dial(port, **json.loads(payload))
            elif (leg := self._leg_on(port)) and serial == port.serial:
                if kind == Kind.HANG_UP:
                    leg.end()
                elif kind == Kind.REFER:
                    leg.refer(**json.loads(payload))
                elif kind == Kind.PRESS:
                    with suppress(pj.Error):
                        leg.dialDtmf(payload.decode())
        return True

    def _dial(self, port: Port, target: str, caller: str, headers: dict[str, str]) -> None:
        leg, parameters = Leg(self, port, {}), with_headers(headers)
        parameters.txOption.localUri = f"<sip:{caller}@{self._config.media_host}>"
        try:
            leg.makeCall(f"<{target}>", parameters)
            self._keep(leg, leg.getId())
        except pj.Error as error:
            leg.end(error.reason)

    def _apologise(self) -> None:
        """Callers who are still here have lost their server."""
        self._refusing = True
        for leg in self._legs.values():
            leg.port.outbound.clear()
            leg.port.play(base64.b64decode(self._config.apology))
        deadline = time.monotonic() + 10
        while any(leg.port.outbound for leg in self._legs.values()) and time.monotonic() < deadline:
            self._pump()
        self._endpoint.hangupAllCalls()
        if self._config.registration:
            with suppress(pj.Error):
                self.setRegistration(False)
        self._endpoint.libHandleEvents(100)


def _endpoint(config: WorkerConfig) -> Any:
    endpoint, settings = pj.Endpoint(), pj.EpConfig()
    endpoint.libCreate()
    settings.logConfig.level = settings.logConfig.consoleLevel = 0  # its log would show keys
    settings.uaConfig.threadCnt, settings.uaConfig.mainThreadOnly = 0, True
    settings.uaConfig.userAgent = "Portero"
    media = settings.medConfig
    media.clockRate, media.noVad, media.ecTailLen = 8000, True, 0
    _discard_no_frames(media)
    endpoint.libInit(settings)
    transport = pj.TransportConfig()
    transport.boundAddress, transport.port = config.host, config.port
    transport.publicAddress = config.public_host
    endpoint.transportCreate(pj.PJSIP_TRANSPORT_UDP, transport)
    endpoint.audDevManager().setNullDev()
    endpoint.libStart()
    with suppress(PorteroError):  # libbcg729 is optional
        g729.register(endpoint.libVersion().full)
    endpoint.codecSetPriority("*", 0)
    for rank, codec in enumerate(_CODECS):
        with suppress(pj.Error):  # this build may lack it
            endpoint.codecSetPriority(codec, 200 - rank)
    return endpoint


def _discard_no_frames(media: Any) -> None:
    """To win back the delay of a late packet, the jitter buffer would cut pieces out of a PIN."""
    media.jbMax = _MOST_JITTER
    if isinstance(choice := media.jbDiscardAlgo, int):
        media.jbDiscardAlgo = 0
    else:  # the wheel does not know this enum, and gives a pointer to a copy of it
        ctypes.c_int.from_address(int(choice)).value = 0
        media.jbDiscardAlgo = choice


def _account(config: WorkerConfig) -> Any:
    settings = pj.AccountConfig()
    settings.idUri = f"sip:portero@{config.public_host}"
    media = settings.mediaConfig
    media.transportConfig.boundAddress = config.media_host
    media.transportConfig.publicAddress = config.public_media_host
    media.transportConfig.port, media.transportConfig.portRange = config.rtp_port, RTP_PORTS - 2
    media.srtpUse, media.srtpSecureSignaling = _SRTP[config.srtp], 0
    media.lockCodecEnabled = False
    if given := config.registration:
        settings.idUri, settings.regConfig.registrarUri = given["uri"], given["registrar"]
        settings.regConfig.retryIntervalSec = 30
        credentials = pj.AuthCredInfo("digest", "*", given["user"], 0, given["password"])
        settings.sipConfig.authCreds.append(credentials)
        if "proxy" in given:
            settings.sipConfig.proxies.append(given["proxy"])
            settings.sipConfig.contactForced = given["contact"]
            settings.natConfig.contactRewriteUse = 0
    return settings


def _call_info(message: str, address: str) -> dict[str, Any]:
    def user(pattern: str) -> str:
        found = re.search(
            pattern + r"(?:sips?:([^@\s<>;:]*)[^@\s<>]*@|tel:([^\s<>;]*))", message, re.M | re.I
        )
        return unquote(found[1] or found[2] or "")[:64] if found else ""

    headers = re.findall(r"^(X-Portero-[\w-]+) *: *(\S+)", message, re.M | re.I)
    return {
        "dialled": user(r"\AINVITE "),
        "caller": user(r'^(?:From|f) *: *(?:"[^"]*")?[^<:]*<?'),
        "address": address,
        "headers": {name.lower(): value for name, value in headers},
    }


def _status(code: int) -> Any:
    parameters = pj.CallOpParam()
    parameters.statusCode = code
    return parameters


def _report(news: str) -> None:
    with suppress(OSError):
        os.write(_REPORTS, f"{news}\n".encode(errors="replace"))


if __name__ == "__main__":
    _REPORTS = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # pjsua2 prints before it can be told not to
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # the owner decides when calls end
    try:
        if given := sys.stdin.read():
            Worker(WorkerConfig(**json.loads(given))).run()
    except pj.Error as error:
        _report(f"failed: {error.reason}")
    os._exit(0)  # pjsua2's own teardown can hang or crash
