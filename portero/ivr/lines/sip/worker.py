"""A worker process: pjsua2 with a few lines. Its `WorkerConfig` comes as JSON on standard input.

On standard output it writes a line of JSON that describes its build of pjsua2, then lines for the
log, a mark for each SIP message, and an empty line every second to show that it is alive. It stops
when the server has gone.
"""

import base64
import encodings.idna  # noqa: F401  sockets import it late, when no file can be opened
import ipaddress
import json
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import pjsua2 as pj

from portero.codecs import bcg729
from portero.errors import PorteroError
from portero.ivr.lines.sip import endpoint, invite, wire
from portero.ivr.lines.sip.confinement import confine
from portero.ivr.lines.sip.leg import Leg, with_headers
from portero.ivr.lines.sip.port import Port
from portero.ivr.lines.sip.screen import Screen
from portero.ivr.lines.sip.wheel import messages, native
from portero.ivr.lines.sip.wire import Kind
from portero.ivr.lines.sip.worker_config import ACCEPT, REFUSE, WorkerConfig


class Worker(pj.Account):
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        with suppress(PorteroError):
            bcg729.library()  # while files can still be opened
        confined = confine()  # before pjsua2 starts its threads
        self._endpoint = endpoint.start(config)
        codecs = endpoint.enable_codecs(self._endpoint)
        self._screen = Screen(codecs, config, _report)
        if native.IS_WHEEL:
            messages.install(self._screen)
        super().__init__()
        self._allowed = [ipaddress.ip_network(network) for network in config.allow]
        self._ports = [Port(Connection(descriptor)) for descriptor in config.connections]
        self._legs: dict[int, Leg] = {}
        self._commands: queue.SimpleQueue[tuple[Port, int, int, bytes] | None] = queue.SimpleQueue()
        self.create(endpoint.account_settings(config))
        signal.signal(REFUSE, lambda *_: setattr(self._screen, "takes_calls", False))
        signal.signal(ACCEPT, lambda *_: setattr(self._screen, "takes_calls", True))
        version, calls = self._endpoint.libVersion().full, endpoint.most_calls()
        build = {"version": version, "calls": calls, "codecs": codecs, "confined": confined}
        _report(json.dumps(build))

    def run(self) -> None:
        threading.Thread(target=self._read_commands, daemon=True).start()
        next_heartbeat = 0.0
        while self._run_commands():
            self._handle_events()
            if time.monotonic() > next_heartbeat:
                next_heartbeat = time.monotonic() + 1
                _report("")
        self._apologise()

    def onIncomingCall(self, call: Any) -> None:
        self._keep(None, call.callId)
        port = next((port for port in self._ports if not self._leg_on(port)), None)
        if not self._may_call(source := call.rdata.srcAddress):
            pj.Call(self, call.callId).hangup(_status(pj.PJSIP_SC_FORBIDDEN))
        elif port is None or not self._screen.takes_calls:
            pj.Call(self, call.callId).hangup(_status(pj.PJSIP_SC_BUSY_HERE))
        else:
            message = call.rdata.wholeMsg.encode(errors="replace")
            summary = invite.summarise(message, None if self._config.proxy else source)
            leg = Leg(self, port, summary, call.callId)
            self._keep(leg, call.callId)
            try:
                leg.answer(_status(pj.PJSIP_SC_OK))
            except pj.Error as error:
                leg.end(error.reason)

    def onRegState(self, state: Any) -> None:
        _report(f"registration: {state.code} {state.reason}")

    def onIncomingSubscribe(self, request: Any) -> None:
        request.code = pj.PJSIP_SC_FORBIDDEN

    def _may_call(self, source: str) -> bool:
        if self._config.proxy:  # Kamailio has checked the caller's address
            return bool(self._allowed) and source == self._config.proxy
        host = ipaddress.ip_address(source.rpartition(":")[0])
        return any(host in network for network in self._allowed)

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

    def _handle_events(self) -> None:
        self._endpoint.libHandleEvents(40 if self._legs else 100)
        for call_id, leg in list(self._legs.items()):
            if leg.ended:  # now, while its id is free: the garbage collector could come too late
                pj.Call.__swig_destroy__(self._legs.pop(call_id))
            elif leg.started and not leg.port.can_wait:
                leg.watch()
                leg.port.flush()

    def _read_commands(self) -> None:
        """On its own thread, so that the server never waits, and a prompt starts at once."""
        ports: dict[object, Port] = {port.connection: port for port in self._ports}
        with suppress(EOFError, OSError):
            while ports:
                for ready in wait([port.connection for port in self._ports]):
                    port = ports[ready]
                    kind, serial, payload = wire.receive(port.connection)
                    if kind == Kind.PLAY and serial == port.serial:
                        port.play(payload)
                    elif kind == Kind.STOP_PLAYBACK and serial == port.serial:
                        port.outbound.clear()
                    else:
                        self._commands.put((port, kind, serial, payload))
        self._commands.put(None)

    def _run_commands(self) -> bool:
        """False when the server has gone."""
        while not self._commands.empty():
            if (command := self._commands.get()) is None:
                return False
            port, kind, serial, payload = command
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
        leg, parameters = Leg(self, port, b"{}"), with_headers(headers)
        parameters.txOption.localUri = f"<sip:{caller}@{self._config.public_media_host}>"
        try:
            leg.makeCall(f"<{target}>", parameters)
            self._keep(leg, leg.getId())
        except pj.Error as error:
            leg.finish(error.reason)  # to hang up a call that was never made aborts the process

    def _apologise(self) -> None:
        """Callers who are still here have lost their server."""
        self._screen.takes_calls = False
        for leg in self._legs.values():
            leg.port.outbound.clear()
            leg.port.play(base64.b64decode(self._config.apology))
        deadline = time.monotonic() + 10
        while any(leg.port.outbound for leg in self._legs.values()) and time.monotonic() < deadline:
            self._handle_events()
        self._endpoint.hangupAllCalls()
        if self._config.registration:
            with suppress(pj.Error):
                self.setRegistration(False)
        self._endpoint.libHandleEvents(100)


def _status(code: int) -> Any:
    parameters = pj.CallOpParam()
    parameters.statusCode = code
    return parameters


def _report(line: str) -> None:
    with suppress(OSError):
        os.write(_REPORTS, f"{line}\n".encode(errors="replace"))


if __name__ == "__main__":
    _REPORTS = os.dup(1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # pjsua2 prints before it can be told not to
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # the server decides when calls end
    try:
        if given := sys.stdin.read():
            worker = Worker(WorkerConfig(**json.loads(given)))
            worker.run()
    except pj.Error as error:
        _report(error.reason)
    os._exit(0)  # pjsua2's own teardown can hang or crash
