"""A script played over AudioSocket to a temporary server, with the caller in Asterisk's place."""

import socket
import uuid
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from portero.auth.call_info import CallInfo
from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.codecs.audio import FRAME, FRAME_TIME, Audio, frames, from_pcm, silence, to_pcm
from portero.config.fields import split_address
from portero.config.lines import AudioSocketSettings
from portero.dialogs.state import Outcome
from portero.errors import PorteroError
from portero.ivr.call import CallResult, Watch, run_call
from portero.ivr.lines.audiosocket import HEADER, AudioSocketLine, Kind, message
from portero.ivr.lines.line import HungUp, Key, Line
from portero.ivr.lines.listener import StreamListener, free_address
from portero.ivr.lines.stream_calls import StreamCalls
from portero.ivr.lines.takeover import Takeovers
from portero.simulation.audio import AudioRunner
from portero.simulation.audio_caller import AudioCaller
from portero.simulation.caller import ScriptedCaller
from portero.simulation.script import Script

_SILENT = silence(FRAME_TIME)


def call(address: str, conversation: str, caller: AudioCaller) -> None:
    """Each frame that comes is answered at once, so the call runs as fast as the server can."""
    speech = deque[Audio]()
    with socket.create_connection(split_address(address), 60) as sock, sock.makefile("rb") as file:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        sock.sendall(message(Kind.UUID, uuid.UUID(conversation).bytes))
        with suppress(HungUp):
            while True:
                sock.sendall(message(Kind.AUDIO, to_pcm(speech.popleft() if speech else _SILENT)))
                kind, length = HEADER.unpack(file.read(HEADER.size) or message(Kind.HANG_UP))
                if kind != Kind.AUDIO:
                    break
                act = caller(from_pcm(file.read(length)))
                if isinstance(act, Key):
                    sock.sendall(message(Kind.DTMF, act.key.encode()))
                elif act is not None:
                    speech.extend(frames(np.pad(act, (0, FRAME))))
        sock.shutdown(socket.SHUT_WR)
        file.read()  # the server closes its end once the outcome is stored
    caller.finish()


class AudioSocketRunner(AudioRunner):
    title = "over AudioSocket"

    def __init__(self, script: Script, path: Path) -> None:
        super().__init__(script, path)
        self.address, self._stack = free_address(), ExitStack()
        self._results: dict[str, CallResult] = {}

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _open(self) -> Services:
        services, settings = super()._open(), AudioSocketSettings(listen=self.address)
        self._conversations = StoredConversations(services, self.media.engines)
        take = Takeovers(services, self.media, self._conversations, self._run_menu).take
        calls = StreamCalls("AudioSocket", lambda peer: AudioSocketLine(settings, peer), take)
        listener = StreamListener("AudioSocket", settings, calls.answer, calls.interrupt)
        self._stack.enter_context(listener.running())
        return services

    def _connect(self, caller: ScriptedCaller) -> tuple[Outcome, CallResult | None]:
        id = self._conversations.start_menu(
            caller=caller.call.caller, language=self.language.code
        ).id
        call(self.address, id, self.audio_caller(caller))
        if (result := self._results.pop(id, None)) is None:
            raise PorteroError("the temporary server lost a call")
        return result.outcome, result

    def _run_menu(self, line: Line, info: CallInfo, watch: Watch) -> CallResult:
        result = self._results[info.id] = run_call(self.services, info, self.media.turns(line))
        return result
