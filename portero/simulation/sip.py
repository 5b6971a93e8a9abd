"""A script played over real SIP calls: to a temporary server, or to one that is running."""

import secrets
import socket
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Self
from urllib.parse import quote

import numpy as np

from portero.auth.call_info import CallInfo
from portero.auth.services import Services
from portero.codecs.audio import Audio
from portero.config.fields import split_address
from portero.config.sip import SipSettings
from portero.dialogs.state import Outcome
from portero.errors import PorteroError
from portero.ivr.call import CallResult, run_call
from portero.ivr.lines.line import Hold, HungUp, Key, Line
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.lines.sip.dialler import Dialler
from portero.ivr.lines.sip.inbound import Dial, run_inbound
from portero.ivr.lines.sip.invite import Invite
from portero.ivr.lines.sip.listener import SipListener
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import WorkerConfig
from portero.simulation.audio import AudioRunner
from portero.simulation.caller import ScriptedCaller
from portero.simulation.script import Script, Step

# The last of these that a caller heard tells them how the call ended.
_ENDINGS = {
    "granted": Outcome.GRANTED,
    "denied": Outcome.DENIED,
    "enrolled": Outcome.ENROLLED,
    "pin_changed": Outcome.PIN_CHANGED,
    "erased": Outcome.ERASED,
    "apology": Outcome.FAULT,
    "change_menu": Outcome.INCOMPLETE,
}


class RemoteRunner(AudioRunner):
    """The accounts are the tester's own, and the script's settings do not reach the server."""

    title = "against a running server"
    is_seeded = False  # the server remembers the audio of earlier runs

    def __init__(self, script: Script, path: Path, address: str = "") -> None:
        super().__init__(script, path)
        self.address = address
        self.delays: list[int] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:  # sends nothing: it asks for the route
            probe.connect(split_address(self.address))
            host = probe.getsockname()[0]
        self.dialler = self._stack.enter_context(
            Dialler(WorkerConfig(host, 0, host, host, host, srtp="optional"))
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def cannot(self, step: Step) -> str | None:
        if step.kind in ("wait", "operator") or step.press == "$code":
            return "this step reaches into the server"
        return super().cannot(step)

    def _connect(self, caller: ScriptedCaller) -> tuple[Outcome, CallResult | None]:
        self._dial(caller, {})
        heard = caller.all_heard
        endings = [_ENDINGS[name] for name in heard if name in _ENDINGS]
        asked = "to_agent" in heard and any(
            isinstance(s, Step) and s.press == "0" for s in caller.told[-2:]
        )
        return Outcome.AGENT if asked else endings[-1] if endings else Outcome.INCOMPLETE, None

    def _dial(self, caller: ScriptedCaller, headers: dict[str, str]) -> None:
        audio_caller = self.audio_caller(caller)
        target = f"sip:{quote(self._dialled(caller) or 'portero', '+')}@{self.address}"
        with SipLine(self.dialler.dial(target, caller.call.caller, headers)) as line:
            if not line.is_answered():
                raise PorteroError(f"{target} did not take the call: {line.ending}")
            with suppress(HungUp):
                while True:
                    received = line.receive()
                    act = None if isinstance(received, Key | Hold) else audio_caller(received)
                    if isinstance(act, Key):
                        line.press(act.key)
                    elif isinstance(act, np.ndarray):
                        line.play(self._sent(act))
        audio_caller.finish()
        self.delays += audio_caller.delays

    def _sent(self, audio: Audio) -> Audio:
        return self.channel.through(audio)


class SipRunner(RemoteRunner):
    title = "over SIP"
    is_seeded = True

    def __init__(self, script: Script, path: Path) -> None:
        super().__init__(script, path, f"127.0.0.1:{free_ports(1)[0]}")
        if script.route.service or script.route.agent:
            raise PorteroError(
                f"{path}: its route would call other hosts, so it cannot be run {self.title}"
            )
        self._results: dict[str, Future[CallResult]] = {}

    def __enter__(self) -> Self:
        AudioRunner.__enter__(self)
        return super().__enter__()

    def cannot(self, step: Step) -> str | None:
        return AudioRunner.cannot(self, step)

    def _open(self) -> Services:
        services = super()._open()
        sip = SipSettings(listen=self.address, trusted=(ip_network("127.0.0.1"),))
        settings = self.settings.model_copy(update={"sip": sip})

        def answer(sock: socket.socket, invite: Invite, dial: Dial) -> None:
            run_inbound(SipLine(sock), invite, dial, settings, self._take)

        self._stack.enter_context(SipListener(sip, b"", answer).running())
        return services

    def _connect(self, caller: ScriptedCaller) -> tuple[Outcome, CallResult | None]:
        reference = secrets.token_hex(8)
        ended = self._results[reference] = Future[CallResult]()
        self._dial(caller, {"X-Portero-Reference": reference})
        try:
            result = ended.result(30)
        except TimeoutError:
            raise PorteroError("the temporary server lost a call") from None
        return result.outcome, result

    def _take(self, line: Line, info: CallInfo) -> CallResult:
        result = run_call(self.services, info, self.media.turns(line))
        if ended := self._results.pop(info.reference, None):
            ended.set_result(result)
        return result

    def _sent(self, audio: Audio) -> Audio:
        return audio  # the server's own channel setting does it, with noise between turns too
