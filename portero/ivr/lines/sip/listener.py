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
from portero.errors import PorteroError, described
from portero.ivr.call import CallResult
from portero.ivr.lines.line import Line
from portero.ivr.lines.sip.addresses import check_free
from portero.ivr.lines.sip.capacity import Capacity
from portero.ivr.lines.sip.dialler import Dialler
from portero.ivr.lines.sip.inbound import InboundLine
from portero.ivr.lines.sip.pool import WorkerPool, media_config
from portero.ivr.lines.sip.process import NO_PJSUA2, has_pjsua2
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import LINES
from portero.ivr.media import MediaResources

log = logging.getLogger(__name__)

_AMPLE = 1.7  # a host that can bear so many times its lines needs no other limit


def check_sip(settings: Settings) -> None:
    if not has_pjsua2():
        raise PorteroError(NO_PJSUA2)
    check_free(settings.sip.listen)


class SipListener:
    def __init__(
        self,
        settings: Settings,
        media: MediaResources,
        take: Callable[[Line, CallInfo], CallResult],
        *,
        trusted: bool = False,
    ) -> None:
        """`take` runs a call, on the line's own thread."""
        check_sip(settings)
        self._take, self._trusted, sip = take, trusted, settings.sip
        apology = media.prompts.audio(Prompt(settings.dialogue.languages[0], "apology"))
        capacity = _capacity(media.engines, apology, sip.lines)
        self._pool = WorkerPool(
            sip, base64.b64encode(to_pcm(apology)).decode(), capacity, self._serve
        )
        self._dialler = Dialler(media_config(sip).nth(-(-sip.lines // LINES)))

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
        with self._dialler:
            try:
                self._pool.start()
                yield
            finally:
                self._pool.stop()

    def drain(self) -> None:
        """Answer no more calls."""
        self._pool.drain()

    def _serve(self, line: SipLine) -> None:
        while (offer := line.answer()) is not None:
            address, headers = offer["address"], offer["headers"]
            if self._pool.proxy:
                address = headers.get("x-portero-source", address)
            reference = headers.get("x-portero-reference", "") if self._trusted else ""
            info = CallInfo(
                secrets.token_hex(8),
                offer["dialled"],
                offer["caller"],
                address,
                reference=reference,
            )
            log.info("call from %s", address, extra={"call": info.id})
            try:
                outcome = self._take(InboundLine(line, self._dialler, info.caller), info).outcome
                log.info(
                    "%s%s", outcome, line.ending and f": {line.ending}", extra={"call": info.id}
                )
            except Exception as error:  # the line must live on
                log.error("call failed: %s", described(error), extra={"call": info.id})
            line.hang_up()


def _capacity(engines: Engines, speech: Audio, lines: int) -> Capacity:
    if lines <= LINES or sys.platform != "linux":
        return Capacity()
    from portero.ivr.lines.sip.processors import Processors  # slow to import

    turn = np.resize(speech, 3 * RATE)
    host = Processors(lambda: (engines.recogniser.posteriors(turn), engines.verifier.sample(turn)))
    if host.most_calls < lines:
        log.warning("this host can keep up with about %d callers; more get busy", host.most_calls)
    return Capacity(host.calls) if host.most_calls < _AMPLE * lines else Capacity()
