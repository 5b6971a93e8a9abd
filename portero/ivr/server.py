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
from portero.accounts.book import Book
from portero.accounts.record import DAY
from portero.accounts.vault import Vault
from portero.codecs.audio import RATE, Audio, to_pcm
from portero.config.errors import Refusal
from portero.config.settings import Settings
from portero.dialogs.actions import Prompt
from portero.ivr import webhook
from portero.ivr.call import Call, described
from portero.ivr.line import Line, Ring
from portero.ivr.metrics import Metrics
from portero.ivr.recording import Recorder
from portero.ivr.sip.addresses import check_free
from portero.ivr.sip.answered import Answered
from portero.ivr.sip.capacity import Capacity
from portero.ivr.sip.dialler import Dialler
from portero.ivr.sip.exchange import Exchange, media_orders
from portero.ivr.sip.orders import LINES
from portero.ivr.sip.process import NO_PJSUA2, has_pjsua2
from portero.ivr.sip.sip_line import SipLine
from portero.ivr.site import Booth, Site
from portero.ivr.utterance import Engines

log = logging.getLogger(__name__)

_AMPLE = 1.7  # a host that can bear so many times its lines needs no other limit


class Server:
    def __init__(
        self, settings: Settings, book: Book | None = None, engines: Engines | None = None
    ) -> None:
        """Everything that can be refused is, before a store is made or a call is answered."""
        if not has_pjsua2():
            raise Refusal(NO_PJSUA2)
        check_free(settings.sip.listen)
        self.booth = Booth.of(settings, engines)
        apology = self.booth.prompts.audio(Prompt(settings.dialogue.languages[0], "apology"))
        self.exchange = Exchange(
            settings.sip,
            base64.b64encode(to_pcm(apology)).decode(),
            _capacity(self.booth.engines, apology, settings.sip.lines),
            self._serve,
        )
        if folder := settings.recordings.folder:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise Refusal(f"recordings.folder: {folder}: {error.strerror}") from None
        book = book or Book(Vault.open(settings.store))
        self.site = Site(settings, book, self.booth.engines.voices)
        self.metrics = Metrics()
        self.metrics.lines.set_function(lambda: len(self.exchange.lines))
        self.metrics.busy.set_function(self.calls)
        self.on_call_end: Callable[[Call, dict[str, str]], None] = lambda *_: None
        """Is given each call, and the X-Portero headers of its INVITE."""
        self._dialler = Dialler(media_orders(settings.sip).nth(-(-settings.sip.lines // LINES)))
        self._closing = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        settings, book = self.site.settings, self.site.book
        with ExitStack() as stack:
            if settings.http.listen:
                from portero.ivr import api  # slow to import

                stack.enter_context(api.serving(self))
            stack.enter_context(self._dialler)
            stack.callback(self.exchange.stop)
            stack.callback(self._closing.set)
            self.exchange.start()
            self._every(DAY / 4, lambda: erasure.expire(book, settings))
            if hook := settings.webhook:
                self._every(1, lambda: webhook.deliver(book, hook))
            yield

    def drain(self, impatient: threading.Event) -> None:
        """Answer no more calls, and wait a while for those that are on."""
        self._closing.set()
        self.exchange.drain()
        deadline = time.monotonic() + self.site.settings.sip.drain_seconds
        while self.calls() and time.monotonic() < deadline and not impatient.wait(0.1):
            pass

    def calls(self) -> int:
        return sum(line.busy for line in self.exchange.lines)

    def health(self) -> dict[str, Any]:
        try:
            store = bool(self.site.book.vault.key_id())
        except Refusal:
            store = False
        lines = len(self.exchange.lines)
        return {
            "ready": store and lines > 0 and self.exchange.takes_calls,
            "store": store,
            "lines": lines,
            "calls": self.calls(),
            "verifiers": self.booth.engines.voices.names,
        }

    def _serve(self, line: SipLine) -> None:
        while (offer := line.answer()) is not None:
            address = offer["address"]
            if self.exchange.proxy:
                address = offer["headers"].get("x-portero-source", address)
            ring = Ring(secrets.token_hex(8), offer["dialled"], offer["caller"], address)
            try:
                self.on_call_end(self._take(line, ring), offer["headers"])
            except Exception as error:  # the line must live on
                log.error("call failed: %s", described(error), extra={"call": ring.id})
            line.hang_up()

    def _take(self, sip: SipLine, ring: Ring) -> Call:
        log.info("call from %s", ring.address, extra={"call": ring.id})
        line: Line = Answered(sip, self._dialler, ring.caller)
        folder = self.site.settings.recordings.folder
        recorder = Recorder(line) if folder else None
        call = Call(self.site, ring, self.booth.turns(recorder or line))
        outcome = call.run()
        self.metrics.count(call)
        log.info("%s%s", outcome, sip.ending and f": {sip.ending}", extra={"call": ring.id})
        sip.hang_up()
        if folder and recorder:
            recording = recorder.recording(call, self.site, self.booth)
            now = map(self.site.book.account, recording.numbers)
            if not any(account and account.erased >= call.started for account in now):
                recording.save(folder, self.site.book.vault)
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
    from portero.ivr.sip.processors import Processors  # slow to import

    turn = np.resize(speech, 3 * RATE)
    host = Processors(lambda: (engines.recogniser.sounds(turn), engines.voices.sample(turn)))
    if host.most_calls < lines:
        log.warning("this host can keep up with about %d callers; more get busy", host.most_calls)
    return Capacity(host.calls) if host.most_calls < _AMPLE * lines else Capacity()
