"""A worker process: pjsua2 with a few lines, on one thread that wakes once for each frame.

The arguments are the descriptors of sockets to the server. A worker is forked for each, so that
they share their memory. It stops when the server has gone.
"""

import base64
import encodings.idna  # noqa: F401  sockets import it late, when no file can be opened
import functools
import gc
import ipaddress
import json
import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

import pjsua2 as pj

from portero import ipc
from portero.codecs import bcg729
from portero.errors import PorteroError, described
from portero.ivr.lines.sip import endpoint, invite
from portero.ivr.lines.sip.confinement import confine
from portero.ivr.lines.sip.leg import Leg, with_headers
from portero.ivr.lines.sip.port import Port
from portero.ivr.lines.sip.screen import Screen
from portero.ivr.lines.sip.wheel import IS_WHEEL, messages
from portero.ivr.lines.sip.wire import Kind
from portero.ivr.lines.sip.worker_config import WorkerConfig

_TICK = 0.02  # seconds
_MOST_BEHIND = 0.5  # after a longer stall, the frames that were missed are not made up
_FULL_POLL = 8  # events: pjsua2 takes 16 at a time, so after fewer than this none is left
_MOST_POLLS = 20  # in one tick, so that a flood of packets cannot stop the audio


class Worker(pj.Account):
    def __init__(self, server: socket.socket, config: WorkerConfig) -> None:
        self._server, self._config = server, config
        confined = confine()  # before pjsua2 starts any thread
        self._endpoint = endpoint.start(config)
        self._conference = endpoint.Conference()
        codecs = endpoint.enable_codecs(self._endpoint)
        self._screen = Screen(codecs, config, self._report)
        if IS_WHEEL:
            messages.install(self._screen)
        super().__init__()
        self._allowed = [ipaddress.ip_network(network) for network in config.allow]
        self._ports = [Port() for _ in range(config.lines)]
        self._legs: dict[int, Leg] = {}
        self._is_abandoned = False
        self.create(endpoint.account_settings(config))
        version, calls = self._endpoint.libVersion().full, endpoint.most_calls()
        build = {"version": version, "calls": calls, "codecs": codecs, "confined": confined}
        self._report(Kind.READY, json.dumps(build))

    def run(self) -> None:
        due = next_heartbeat = 0.0
        while self._legs or not self._is_abandoned:
            if self._legs:
                due = max(due + _TICK, (now := time.monotonic()) - _MOST_BEHIND)
                time.sleep(max(due - now, 0))
            else:
                self._endpoint.libHandleEvents(100)
                due = time.monotonic()
            self._tick()
            if due > next_heartbeat:
                next_heartbeat = due + 1
                self._report(Kind.READING)
        if self._config.registration:
            with suppress(pj.Error):
                self.setRegistration(False)
        self._endpoint.libHandleEvents(100)

    def onIncomingCall(self, call: Any) -> None:
        self._keep(None, call.callId)
        port = self._free_port()
        if not self._may_call(source := call.rdata.srcAddress):
            pj.Call(self, call.callId).hangup(_status(pj.PJSIP_SC_FORBIDDEN))
        elif port is None or not self._screen.takes_calls:
            pj.Call(self, call.callId).hangup(_status(pj.PJSIP_SC_BUSY_HERE))
        else:
            message = call.rdata.wholeMsg.encode(errors="replace")
            summary = invite.summarise(message, None if self._config.proxy else source)
            ours, theirs = socket.socketpair()
            ring = functools.partial(self._report, Kind.RING, summary, theirs)
            self._keep(leg := Leg(self, port, ours, ring, call.callId), call.callId)
            try:
                leg.answer(_status(pj.PJSIP_SC_OK))
            except pj.Error as error:
                leg.end(error.reason)

    def onRegState(self, state: Any) -> None:
        self._report(Kind.LOG, f"registration: {state.code} {state.reason}")

    def onIncomingSubscribe(self, request: Any) -> None:
        request.code = pj.PJSIP_SC_FORBIDDEN

    def _tick(self) -> None:
        for _ in range(_MOST_POLLS):
            if self._endpoint.libHandleEvents(0) < _FULL_POLL:
                break
        self._run_commands()
        self._conference.tick()
        for call_id, leg in list(self._legs.items()):
            leg.pass_on()
            if leg.ended:  # now, while its id is free: the garbage collector could come too late
                self._free(self._legs.pop(call_id))
                pj.Call.__swig_destroy__(leg)

    def _run_commands(self) -> None:
        legs = {
            leg.server.socket: leg
            for leg in self._legs.values()
            if not (leg.ended or leg.abandoned)
        }
        sockets = [*legs] if self._is_abandoned else [*legs, self._server]
        for ready in select.select(sockets, [], [], 0)[0]:
            try:
                legs[ready].obey() if ready in legs else self._obey(ipc.receive(ready))
            except OSError:
                self._apologise(legs.get(ready))

    def _obey(self, command: ipc.Message) -> None:
        if command.kind == Kind.DIAL:
            self._dial(command.sockets[0], **json.loads(command.payload))
        else:
            self._screen.takes_calls = command.kind == Kind.ACCEPT

    def _apologise(self, to: Leg | None) -> None:
        """To a caller whose process has gone, or to all if the server has."""
        if to is None:
            self._is_abandoned, self._screen.takes_calls = True, False
        for leg in [to] if to else self._legs.values():
            if not leg.abandoned:
                leg.abandoned = True
                leg.port.playing[:] = base64.b64decode(self._config.apology) * leg.started
                leg.server.tell(Kind.ENDED, b"the server stopped")
                leg.server.flush()

    def _dial(self, sock: socket.socket, target: str, caller: str, headers: dict[str, str]) -> None:
        port = self._free_port()
        assert port, "the server counts the free lines"
        leg, parameters = Leg(self, port, sock), with_headers(headers)
        parameters.txOption.localUri = f"<sip:{caller}@{self._config.public_media_host}>"
        try:
            leg.makeCall(f"<{target}>", parameters)
            self._keep(leg, leg.getId())
        except pj.Error as error:
            leg.finish(error.reason)  # to hang up a call that was never made aborts the process
            self._free(leg)

    def _may_call(self, source: str) -> bool:
        if self._config.proxy:  # Kamailio has checked the caller's address
            return bool(self._allowed) and source == self._config.proxy
        host = ipaddress.ip_address(source.rpartition(":")[0])
        return any(host in network for network in self._allowed)

    def _keep(self, leg: Leg | None, call_id: int) -> None:
        """A call's destructor hangs up whichever call has its id, so it must not run late."""
        if old := self._legs.pop(call_id, None):
            old.thisown = False
            self._free(old)
        if leg:
            self._legs[call_id] = leg

    def _free(self, leg: Leg) -> None:
        self._report(Kind.FREE)
        leg.server.socket.close()

    def _free_port(self) -> Port | None:
        taken = {id(leg.port) for leg in self._legs.values() if not leg.ended}
        return next((port for port in self._ports if id(port) not in taken), None)

    def _report(self, kind: Kind, text: str = "", *sockets: socket.socket) -> None:
        with suppress(OSError):  # the next read will find that the server has gone
            ipc.send(self._server, kind, text.encode(errors="replace"), *sockets)


def _status(code: int) -> Any:
    parameters = pj.CallOpParam()
    parameters.statusCode = code
    return parameters


def _work(server: socket.socket) -> NoReturn:
    try:
        ipc.send(server, Kind.STARTED, b"%d" % os.getpid())
        worker = Worker(server, WorkerConfig(**json.loads(ipc.receive(server).payload)))
        worker.run()
    except Exception as error:
        reason = error.reason if isinstance(error, pj.Error) else described(error)
        ipc.send(server, Kind.LOG, reason.encode())
    finally:
        os._exit(0)  # pjsua2's own teardown can hang or crash


def main(sockets: list[socket.socket]) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)  # the server decides when calls end
    with suppress(PorteroError):
        bcg729.library()  # while files can still be opened
    gc.freeze()  # or a collection would copy every shared page
    while sockets:
        with sockets.pop() as server:
            if not os.fork():
                sockets.clear()
                _work(server.dup())  # to a descriptor that is low enough for `select`
    with suppress(ChildProcessError):
        while True:
            os.wait()


if __name__ == "__main__":
    main([socket.socket(fileno=int(each)) for each in sys.argv[1:]])
