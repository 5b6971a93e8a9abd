"""A running Portero: its lines, its API and its chores."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from portero.accounts import erasure
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository
from portero.auth.call_info import CallInfo
from portero.auth.services import Services
from portero.auth.stored import StoredConversations
from portero.config.settings import Settings
from portero.errors import PorteroError, described
from portero.ivr.call import CallResult, run_call
from portero.ivr.lines.line import Line
from portero.ivr.lines.sip.listener import SipListener
from portero.ivr.media import MediaResources
from portero.replay.recording import Recorder
from portero.server import webhook
from portero.server.metrics import Metrics

log = logging.getLogger(__name__)


class Server:
    def __init__(self, settings: Settings) -> None:
        """Wrong settings are refused before a store is made or a call is answered."""
        settings.check_secrets()
        self.media = MediaResources.of(settings)
        self._sip = SipListener(settings, self.media, self._take)
        if folder := settings.recordings.folder:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise PorteroError(f"recordings.folder: {folder}: {error.strerror}") from None
        self.services = Services(
            settings, AccountRepository.open(settings), self.media.engines.verifier
        )
        self.conversations = StoredConversations(self.services, self.media.engines)
        self.metrics = Metrics()
        self.metrics.lines.set_function(lambda: self._sip.lines)
        self.metrics.busy.set_function(self.calls)
        self._closing = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        settings, repository = self.services.settings, self.services.repository
        with ExitStack() as stack:
            if settings.http.listen:
                from portero.server import http  # slow to import

                stack.enter_context(http.serving(self))
            stack.enter_context(self._sip.running())
            stack.callback(self._closing.set)
            self._every(DAY / 4, lambda: erasure.expire(repository, settings))
            self._every(10, self.conversations.expire)
            if hook := settings.webhook:
                self._every(1, lambda: webhook.deliver(repository, hook))
            yield

    def drain(self, impatient: threading.Event) -> None:
        """Answer no more calls, and wait a while for those that are on."""
        self._closing.set()
        self._sip.drain()
        deadline = time.monotonic() + self.services.settings.sip.drain_seconds
        while self.calls() and time.monotonic() < deadline and not impatient.wait(0.1):
            pass

    def calls(self) -> int:
        return self._sip.calls

    def health(self) -> dict[str, Any]:
        try:
            store = bool(self.services.repository.vault.key_id())
        except PorteroError:
            store = False
        return {
            "ready": store and self._sip.takes_calls,
            "store": store,
            "lines": self._sip.lines,
            "calls": self.calls(),
            "verifiers": self.services.verifier.names,
        }

    def _take(self, line: Line, info: CallInfo) -> CallResult:
        recorder = Recorder(line) if self.services.settings.recordings.folder else None
        result = run_call(self.services, info, self.media.turns(recorder or line))
        self.metrics.count(result)
        if recorder:
            recorder.save(result, self.services, self.media)
        return result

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
