"""A running Portero: its lines, its API and its chores."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import scipy.signal  # noqa: F401 - the freshness check needs it, and no caller should wait for it

from portero.accounts import erasure, expiry, journal
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.auth.call_info import CallInfo
from portero.auth.evidence import Engines
from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.codecs.audio import Seconds
from portero.config.http import Webhook
from portero.config.settings import Settings
from portero.errors import PorteroError, described
from portero.ivr.call import CallResult, Watch, run_call
from portero.ivr.lines.line import Line
from portero.ivr.lines.listener import StreamListener
from portero.ivr.lines.sip.listener import SipListener
from portero.ivr.lines.takeover import Takeovers
from portero.ivr.media import MediaResources
from portero.replay.recording import Recorder
from portero.server.checks import check_settings
from portero.server.listeners import answers_sip, stream_listeners
from portero.server.metrics import Metrics

log = logging.getLogger(__name__)

_TO_FETCH_OUTCOME: Seconds = 2  # a dialplan asks the API only after its call has ended


class Server:
    def __init__(self, settings: Settings, engines: Engines | None = None) -> None:
        """Wrong settings are refused before a store is made or a call is answered."""
        check_settings(settings)
        with_sip = answers_sip(settings)
        self.media = MediaResources.of(settings, engines)
        self._sip = SipListener(settings, self.media, self._take) if with_sip else None
        self._streams = [*stream_listeners(settings, lambda *call: self._takeovers.take(*call))]
        self._listeners: list[SipListener | StreamListener] = [
            *filter(None, [self._sip]),
            *self._streams,
        ]
        if folder := settings.recordings.folder:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise PorteroError(f"recordings.folder: {folder}: {error.strerror}") from None
        self.services = Services(
            settings, AccountRepository.open(settings), self.media.engines.verifier
        )
        self.metrics = Metrics()
        self.metrics.lines.set_function(self.lines)
        self.metrics.busy.set_function(self.calls)
        self.conversations = StoredConversations(
            self.services, self.media.engines, self.metrics.count_step
        )
        self._takeovers: Takeovers = Takeovers(
            self.services, self.media, self.conversations, self._take
        )
        self.closing = threading.Event()
        self._read_threshold()

    def __str__(self) -> str:
        """What it listens on."""
        sip, http = self.services.settings.sip, self.services.settings.http
        url = http.listen and f"{'https' if http.tls else 'http'}://{http.listen}"
        parts = [
            f"{sip.lines} lines at sip:portero@{sip.listen}" if self._sip else None,
            *map(str, self._streams),
            url and f"the API at {url}/docs; the console at {url}/console",
        ]
        return "; ".join(filter(None, parts))

    @contextmanager
    def running(self) -> Iterator[None]:
        settings, repository = self.services.settings, self.services.repository
        with ExitStack() as stack:
            if settings.http.listen:
                from portero.server import http  # slow to import

                stack.enter_context(http.serving(self))
            for listener in self._listeners:
                stack.enter_context(listener.running())
            stack.callback(self.closing.set)
            self._every(DAY / 4, lambda: expiry.expire(repository, settings))
            self._every(60, lambda: erasure.resume(repository, settings))
            self._every(10, self.conversations.expire)
            self._every(10, self._read_threshold)
            self._every(5, lambda: journal.catch_up(repository))
            if settings.webhook:
                self._post_events(settings.webhook)
            yield

    def drain(self, impatient: threading.Event) -> None:
        """Answer no more calls, and wait a while for those that are on."""
        self.closing.set()
        for listener in self._listeners:
            listener.drain()
        streaming = any(listener.calls for listener in self._streams)
        deadline = time.monotonic() + self.services.settings.sip.drain_seconds
        while self.calls() and time.monotonic() < deadline and not impatient.wait(0.1):
            pass
        impatient.wait(_TO_FETCH_OUTCOME if streaming else 0)

    def lines(self) -> int:
        return sum(listener.lines for listener in self._listeners)

    def calls(self) -> int:
        return sum(listener.calls for listener in self._listeners)

    def health(self) -> dict[str, Any]:
        try:
            self.services.repository.vault.check_writable()
            store = True
        except PorteroError:
            store = False
        answering = not self.closing.is_set() and (self._sip is None or self._sip.takes_calls)
        return {
            "ready": store and answering,
            "store": store,
            "lines": self.lines(),
            "calls": self.calls(),
            "verifiers": self.services.verifier.names,
            "threshold": round(self._threshold, 3),
        }

    def _read_threshold(self) -> None:
        """As a chore, so that /health and /metrics answer at once while the store is away."""
        report = self.services.cohort.report(self.services.settings.decision.false_accept_rate)
        self._threshold = report.threshold
        self.metrics.show_threshold(report)

    def _take(self, line: Line, info: CallInfo, watch: Watch | None = None) -> CallResult:
        recorder = Recorder(line) if self.services.settings.recordings.folder else None
        result = run_call(self.services, info, self.media.turns(recorder or line), watch=watch)
        self.metrics.count(result)
        try:
            if recorder:
                recorder.save(result, self.services, self.media)
        except (OSError, PorteroError) as error:  # the outcome must still be told
            log.error("call not recorded: %s", error, extra={"call": info.id})
        return result

    def _post_events(self, webhook: Webhook) -> None:
        from portero.server.webhook import WebhookSender

        sender = WebhookSender(self.services.repository, webhook)

        def count(set_aside: bool) -> float:
            try:
                return sender.count(set_aside=set_aside)
            except PorteroError:  # the other metrics matter most while the store is away
                return math.nan

        for state in ("waiting", "set_aside"):
            gauge = self.metrics.webhook_events.labels(state)
            gauge.set_function(partial(count, state == "set_aside"))
        self._every(1, sender.deliver)

    def _every(self, seconds: float, chore: Callable[[], object]) -> None:
        """A chore that returns False, or fails, waits longer each time, up to five minutes."""

        def repeat() -> None:
            pause = 1.0
            while not self.closing.wait(pause):
                try:
                    went = chore() is not False
                except Exception as error:
                    log.error("%s", described(error))
                    went = False
                pause = seconds if went else min(2 * pause, 300)

        threading.Thread(target=repeat, daemon=True).start()
