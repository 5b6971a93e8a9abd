"""A running Portero: its lines, its API and its chores."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from portero.accounts import erasure, expiry, journal
from portero.accounts.record import DAY
from portero.auth.evidence import Engines
from portero.auth.view import ConversationView
from portero.codecs.audio import Seconds, to_pcm
from portero.config.http import Webhook
from portero.config.settings import Settings
from portero.dialogs.actions import Prompt
from portero.errors import PorteroError, described
from portero.ivr.lines.listener import StreamListener
from portero.ivr.lines.sip.checks import check_ports_are_free, check_sip, shortcomings
from portero.ivr.lines.sip.listener import SipListener
from portero.ivr.media import MediaResources
from portero.server.admission import Admission
from portero.server.back_office import false_accepts
from portero.server.call_runner import CallRunner
from portero.server.checks import answers_sip, check_settings
from portero.server.listeners import stream_kinds
from portero.server.metrics import Metrics
from portero.server.processes import CallProcesses, ThisProcess, processes_for

log = logging.getLogger(__name__)

_TO_FETCH_OUTCOME: Seconds = 2  # a dialplan asks the API only after its call has ended


class Server:
    def __init__(
        self, settings: Settings, engines: Engines | None = None, *, fork: bool = False
    ) -> None:
        """Wrong settings are refused before a store is made or a call is answered.

        To `fork` call processes, it must be made before any thread. Else calls run in this one.
        """
        check_settings(settings)
        if with_sip := answers_sip(settings):
            check_sip(settings)
            check_ports_are_free(settings.sip)
            for lack in shortcomings(settings.sip):
                log.info("%s", lack)
        self.media = media = MediaResources.of(settings, engines)
        if folder := settings.recordings.folder:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise PorteroError(f"recordings.folder: {folder}: {error.strerror}") from None
        apology = to_pcm(media.prompts.audio(Prompt(settings.dialogue.languages[0], "apology")))
        kinds, self.metrics = stream_kinds(settings), Metrics()
        self.cores = processes_for(settings) if fork else 1
        make = partial(CallRunner, settings, media)
        forked = (
            CallProcesses(self.cores, make, self.metrics.count, with_sip=with_sip) if fork else None
        )
        runner = make(self.metrics.count)  # the store is opened only after the fork
        self._processes = processes = ThisProcess(runner) if forked is None else forked
        self.services, self.conversations = runner.services, runner.conversations
        self._admission = Admission(self.cores, time.monotonic)
        self._streams = [
            StreamListener(
                name,
                own,
                partial(self._run, CallRunner.stream_call, name),
                partial(processes.run_in_each, CallRunner.interrupt, name),
                self._has_room,
            )
            for name, own, *_ in kinds
        ]
        sip_call = partial(self._run, CallRunner.sip_call)
        self._sip = (
            SipListener(settings.sip, apology, sip_call, self._has_room) if with_sip else None
        )
        self._listeners: list[SipListener | StreamListener] = [
            *filter(None, [self._sip]),
            *self._streams,
        ]
        self.metrics.lines.set_function(self.lines)
        self.metrics.busy.set_function(self.calls)
        self.metrics.processes.set_function(processes.__len__)
        self.metrics.behind.set_function(processes.behind)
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
            stack.enter_context(self._processes.running())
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
            self._every(600, lambda: false_accepts.measure(self.services))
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

    def answer(self, id: str, body: bytes, key: str) -> ConversationView:
        return self._processes.run(CallRunner.answer, id, body, key)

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
        sip_is_down = self._sip is not None and not self._sip.lines
        answering = self._has_room() and not (self.closing.is_set() or sip_is_down)
        return {
            "ready": store and answering,
            "store": store,
            "lines": self.lines(),
            "calls": self.calls(),
            "processes": len(self._processes),
            "verifiers": self.services.verifier.names,
            "threshold": round(self._threshold, 3),
        }

    def _read_threshold(self) -> None:
        """As a chore, so that /health and /metrics answer at once while the store is away."""
        report = self.services.cohort.report(self.services.settings.decision.false_accept_rate)
        self._threshold = report.threshold
        self.metrics.show_threshold(report)

    def _run(self, job: Callable[..., None], *arguments: object) -> None:
        self._processes.run(job, *arguments)

    def _has_room(self) -> bool:
        self._admission.note(self._processes.behind())
        return len(self._processes) > 0 and self._admission.has_room()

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
