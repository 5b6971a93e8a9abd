"""Answers SIP calls, and hands each on as a `Line`."""

import base64
import logging
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from portero.auth.call_info import CallInfo
from portero.auth.evidence import Engines
from portero.codecs.audio import RATE, Audio, to_pcm
from portero.config.settings import Settings
from portero.dialogs.actions import Prompt
from portero.errors import described
from portero.ivr.call import CallResult
from portero.ivr.lines.line import Line
from portero.ivr.lines.sip.call_info import call_info
from portero.ivr.lines.sip.capacity import Capacity
from portero.ivr.lines.sip.checks import check_ports_are_free, check_sip, shortcomings
from portero.ivr.lines.sip.inbound import InboundLine
from portero.ivr.lines.sip.invite import Invite
from portero.ivr.lines.sip.pool import WorkerPool
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.media import MediaResources

log = logging.getLogger(__name__)

_AMPLE = 1.7  # a host that can handle so many times its lines needs no other limit
_FEW = 4  # lines, which any host can handle


class SipListener:
    def __init__(
        self,
        settings: Settings,
        media: MediaResources,
        take: Callable[[Line, CallInfo], CallResult],
    ) -> None:
        """`take` runs a call, on the line's own thread."""
        check_sip(settings)
        check_ports_are_free(settings.sip)
        for lack in shortcomings(settings.sip):
            log.info("%s", lack)
        self._settings, self._take, sip = settings, take, settings.sip
        apology = media.prompts.audio(Prompt(settings.dialogue.languages[0], "apology"))
        capacity = _capacity(media.engines, apology, sip.lines)
        self._pool = WorkerPool(
            sip, base64.b64encode(to_pcm(apology)).decode(), capacity, self._serve
        )

    @property
    def lines(self) -> int:
        return len(self._pool.lines)

    @property
    def calls(self) -> int:
        return sum(line.busy for line in self._pool.lines)

    @property
    def takes_calls(self) -> bool:
        return self.lines > 0 and self._pool.takes_calls

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            self._pool.start()
            yield
        finally:
            self._pool.stop()

    def drain(self) -> None:
        """Answer no more calls."""
        self._pool.drain()

    def _serve(self, line: SipLine) -> None:
        while invite := line.answer():
            call_id = secrets.token_hex(8)
            try:
                self._run(line, invite, call_id)
            except Exception as error:  # the line must live on
                log.error("call failed: %s", described(error), extra={"call": call_id})
            line.hang_up()

    def _run(self, line: SipLine, invite: Invite, call_id: str) -> None:
        log.info("call from %s", invite.address, extra={"call": call_id})
        info = call_info(call_id, invite, self._settings)
        outcome = self._take(InboundLine(line, self._pool.dialler, info.caller), info).outcome
        log.info("%s%s", outcome, line.ending and f": {line.ending}", extra={"call": call_id})


def _capacity(engines: Engines, speech: Audio, lines: int) -> Capacity:
    if lines <= _FEW or sys.platform != "linux":
        return Capacity()
    from portero.ivr.lines.sip.processors import Processors  # slow to import

    turn = np.resize(speech, 3 * RATE)
    host = Processors(lambda: (engines.recogniser.posteriors(turn), engines.verifier.measure(turn)))
    if host.most_calls < lines:
        log.warning("this host can keep up with about %d callers; more get busy", host.most_calls)
    return Capacity(host.calls) if host.most_calls < _AMPLE * lines else Capacity()
