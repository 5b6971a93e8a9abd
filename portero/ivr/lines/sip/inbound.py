"""An incoming SIP call as a `Line`, with the two ways of handing it over."""

import logging
from contextlib import suppress

from portero.auth.conversation import Handover
from portero.codecs.audio import Audio
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.lines.sip.dialler import Dialler
from portero.ivr.lines.sip.sip_line import Referral, SipLine

log = logging.getLogger(__name__)


class InboundLine:
    def __init__(self, line: SipLine, dialler: Dialler, caller: str) -> None:
        self._line, self._dialler, self._caller = line, dialler, caller
        self.receive, self.stop_playback = line.receive, line.stop_playback

    def play(self, audio: Audio) -> None:
        self._line.play(audio)
        self._line.catch_up()

    def transfer(self, handover: Handover) -> bool:
        if handover.bridge:
            return self._bridge(handover)
        referral = self._line.refer(handover.target, handover.headers())
        if referral is Referral.REFUSED:
            return self._bridge(handover)
        if referral is Referral.FAILED:
            log.warning("%s did not take the call that was referred to it", handover.target)
        return referral is Referral.DONE

    def _bridge(self, handover: Handover) -> bool:
        with self._dialler.line() as other:
            target, headers = handover.target, handover.headers()
            if not other.dial(target, self._caller, headers, while_=self._line.receive):
                log.warning("%s did not take the call: %s", target, other.ending)
                return False
            self._line.catch_up()
            with suppress(HungUp):
                while True:
                    _forward(self._line, other)
                    _forward(other, self._line)
            return True


def _forward(source: SipLine, sink: SipLine) -> None:
    """One frame, and any keys that come before it."""
    received: Audio | Key | Hold = source.receive()
    while isinstance(received, Key | Hold):
        if isinstance(received, Key):
            sink.press(received.key)
        received = source.receive()
    sink.play(received)
