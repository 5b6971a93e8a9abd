"""A running Portero: its lines, its API and its chores."""

import base64
import logging
import secrets
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from portero.accounts import erasure
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.auth.evidence import Engines
from portero.auth.services import MediaResources, Services
from portero.codecs.audio import RATE, Audio, to_pcm
from portero.config.settings import Settings
from portero.dialogs.actions import Prompt
from portero.errors import PorteroError
from portero.ivr.call import Call, described
from portero.ivr.lines.line import CallInfo, Line
from portero.ivr.lines.sip.addresses import check_free
from portero.ivr.lines.sip.capacity import Capacity
from portero.ivr.lines.sip.dialler import Dialler
from portero.ivr.lines.sip.inbound import InboundLine
from portero.ivr.lines.sip.pool import WorkerPool, media_config
from portero.ivr.lines.sip.process import NO_PJSUA2, has_pjsua2
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import LINES
from portero.replay.recording import Recorder
from portero.server import webhook
from portero.server.metrics import Metrics

log = logging.getLogger(__name__)

_AMPLE = 1.7  # a host that can bear so many times its lines needs no other limit


class Server:
    def __init__(
        self,
        settings: Settings,
        repository: AccountRepository | None = None,
        engines: Engines | None = None,
    ) -> None:
        """Everything that can be refused is, before a store is made or a call is answered."""
        settings.check_secrets()
        if not has_pjsua2():
            raise PorteroError(NO_PJSUA2)
        check_free(settings.sip.listen)
        self.media = MediaResources.of(settings, engines)
        apology = self.media.prompts.audio(Prompt(settings.dialogue.languages[0], "apology"))
        self.pool = WorkerPool(
            settings.sip,
            base64.b64encode(to_pcm(apology)).decode(),
            _capacity(self.media.engines, apology, settings.sip.lines),
            self._serve,
        )
        if folder := settings.recordings.folder:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise PorteroError(f"recordings.folder: {folder}: {error.strerror}") from None
        repository = repository or AccountRepository.open(settings)
        self.site = Services(settings, repository, self.media.engines.verifier)
        self.metrics = Metrics()
        self.metrics.lines.set_function(lambda: len(self.pool.lines))
        self.metrics.busy.set_function(self.calls)
        self.on_call_end: Callable[[Call, dict[str, str]], None] = lambda *_: None
        """Is given each call, and the X-Portero headers of its INVITE."""
        self._dialler = Dialler(media_config(settings.sip).nth(-(-settings.sip.lines // LINES)))
        self._closing = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        settings, repository = self.site.settings, self.site.repository
        with ExitStack() as stack:
            if settings.http.listen:
                from portero.server import api  # slow to import

                stack.enter_context(api.serving(self))
            stack.enter_context(self._dialler)
            stack.callback(self.pool.stop)
            stack.callback(self._closing.set)
            self.pool.start()
            self._every(DAY / 4, lambda: erasure.expire(repository, settings))
            if hook := settings.webhook:
                self._every(1, lambda: webhook.deliver(repository, hook))
            yield

    def drain(self, impatient: threading.Event) -> None:
        """Answer no more calls, and wait a while for those that are on."""
        self._closing.set()
        self.pool.drain()
        deadline = time.monotonic() + self.site.settings.sip.drain_seconds
        while self.calls() and time.monotonic() < deadline and not impatient.wait(0.1):
            pass

    def calls(self) -> int:
        return sum(line.busy for line in self.pool.lines)

    def health(self) -> dict[str, Any]:
        try:
            store = bool(self.site.repository.vault.key_id())
        except PorteroError:
            store = False
        lines = len(self.pool.lines)
        return {
            "ready": store and lines > 0 and self.pool.takes_calls,
            "store": store,
            "lines": lines,
            "calls": self.calls(),
            "verifiers": self.media.engines.verifier.names,
        }

    def _serve(self, line: SipLine) -> None:
        while (offer := line.answer()) is not None:
            address = offer["address"]
            if self.pool.proxy:
                address = offer["headers"].get("x-portero-source", address)
            ring = CallInfo(secrets.token_hex(8), offer["dialled"], offer["caller"], address)
            try:
                self.on_call_end(self._take(line, ring), offer["headers"])
            except Exception as error:  # the line must live on
                log.error("call failed: %s", described(error), extra={"call": ring.id})
            line.hang_up()

    def _take(self, sip: SipLine, ring: CallInfo) -> Call:
        log.info("call from %s", ring.address, extra={"call": ring.id})
        line: Line = InboundLine(sip, self._dialler, ring.caller)
        folder = self.site.settings.recordings.folder
        recorder = Recorder(line) if folder else None
        call = Call(self.site, ring, self.media.turns(recorder or line))
        outcome = call.run()
        self.metrics.count(call)
        log.info("%s%s", outcome, sip.ending and f": {sip.ending}", extra={"call": ring.id})
        sip.hang_up()
        if folder and recorder:
            recording = recorder.recording(call, self.site, self.media)
            now = map(self.site.repository.account, recording.numbers)
            if not any(account and account.erased >= call.started for account in now):
                recording.save(folder, self.site.repository.vault)
        return call

    def _every(self, seconds: float, chore: Callable[[], object]) -> None:
        """A chore that returns False, or fails, waits longer each time, up to five minutes."""

        def repeat() -> None:
            pause = 1.0
            while not self._closing.wait(pause):
                try:
                    went = chore() is not False
                except Exception as error:
                    log.error("%s", described(error))
                    went = False
                pause = seconds if went else min(2 * pause, 300)

        threading.Thread(target=repeat, daemon=True).start()


def _capacity(engines: Engines, speech: Audio, lines: int) -> Capacity:
    if lines <= LINES or sys.platform != "linux":
        return Capacity()
    from portero.ivr.lines.sip.processors import Processors  # slow to import

    turn = np.resize(speech, 3 * RATE)
    host = Processors(lambda: (engines.recogniser.posteriors(turn), engines.verifier.sample(turn)))
    if host.most_calls < lines:
        log.warning("this host can keep up with about %d callers; more get busy", host.most_calls)
    return Capacity(host.calls) if host.most_calls < _AMPLE * lines else Capacity()
