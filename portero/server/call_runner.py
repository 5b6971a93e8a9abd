"""All the work that needs the engines: whole calls, and the answers that come over HTTP."""

import hashlib
import logging
import socket
import time
from collections.abc import Callable

from portero.accounts.repository import AccountRepository
from portero.auth.call_info import CallInfo
from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.auth.view import ConversationView
from portero.codecs.audio import Seconds
from portero.codecs.utterances import read_utterance
from portero.config.settings import Settings
from portero.errors import PorteroError
from portero.ivr.call import CallResult, Watch, run_call
from portero.ivr.lines.line import Line
from portero.ivr.lines.sip.inbound import Dial, run_inbound
from portero.ivr.lines.sip.invite import Invite
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.stream_calls import StreamCalls
from portero.ivr.lines.takeover import Takeovers
from portero.ivr.media import MediaResources
from portero.replay.recording import Recorder
from portero.server.listeners import stream_kinds
from portero.server.metrics import Tally

log = logging.getLogger(__name__)

BEHIND: Seconds = 0.5
"""A call that has not read its line for so long is waiting for a core, or for the store."""


class CallRunner:
    """Each call process has one. Its public methods are the jobs that the main process sends."""

    def __init__(
        self, settings: Settings, media: MediaResources, count: Callable[[Tally], None]
    ) -> None:
        self._media, self._count = media, count
        self.services = Services(settings, AccountRepository.open(settings), media.engines.verifier)
        self.conversations = StoredConversations(
            self.services, media.engines, lambda *step: count(Tally.of_step(*step))
        )
        take = Takeovers(self.services, media, self.conversations, self._take).take
        self._streams = {
            name: StreamCalls(name, make, take, tls)
            for name, _, make, tls in stream_kinds(settings)
        }
        self._sip_lines = set[SipLine]()

    def sip_call(self, sock: socket.socket, invite: Invite, dial: Dial) -> None:
        self._sip_lines.add(line := SipLine(sock))
        try:
            run_inbound(line, invite, dial, self.services.settings, self._take)
        finally:
            self._sip_lines.remove(line)

    def stream_call(
        self, kind: str, sock: socket.socket, address: str, admit: Callable[[], bool]
    ) -> None:
        self._streams[kind].answer(sock, address, admit)

    def interrupt(self, kind: str) -> None:
        self._streams[kind].interrupt()

    def answer(self, id: str, body: bytes, key: str) -> ConversationView:
        self.conversations.get(id)  # an unknown id is refused before its audio is decoded
        digest = hashlib.sha256(body).hexdigest()
        return self.conversations.answer(id, read_utterance(body), key or digest, digest)

    def behind(self) -> int:
        times = [line.read_at for line in list(self._sip_lines)]
        times += [each.read_at for calls in self._streams.values() for each in list(calls.lines)]
        since = time.monotonic() - BEHIND
        return sum(read_at < since for read_at in times)

    def _take(self, line: Line, info: CallInfo, watch: Watch | None = None) -> CallResult:
        recorder = Recorder(line) if self.services.settings.recordings.folder else None
        turns = self._media.turns(recorder or line)
        result = run_call(self.services, info, turns, watch=watch, real_time=True)
        self._count(Tally.of_call(result))
        try:
            if recorder:
                recorder.save(result, self.services, self._media)
        except (OSError, PorteroError) as error:  # the outcome must still be told
            log.error("call not recorded: %s", error, extra={"call": info.id})
        return result
