"""An incoming SIP call as a `Line`, with the two ways of handing it over."""

import logging
from contextlib import suppress

from portero.auth.conversation import Handover
from portero.codecs.audio import Audio
from portero.ivr.lines.line import Hold, HungUp, Key
from portero.ivr.lines.sip.dialler import Dialler
from portero.ivr.lines.sip.sip_line import SipLine

log = logging.getLogger(__name__)


class InboundLine:
    def __init__(self, line: SipLine, dialler: Dialler, caller: str) -> None:
        self._line, self._dialler, self._caller = line, dialler, caller
        self.receive, self.stop_playback = line.receive, line.stop_playback

    def play(self, audio: Audio) -> None:
        self._line.play(audio)
        self._line.catch_up()

    def transfer(self, handover: Handover) -> bool:
        if not handover.bridge and self._line.refer(handover.target, handover.headers()):
            return True
        with self._dialler.line() as other:
            answered = other.dial(
                handover.target, self._caller, handover.headers(), while_=self._line.receive
            )
            if answered:
                with suppress(HungUp):
                    while True:
                        _pass_on(self._line, other)
                        _pass_on(other, self._line)
            else:
                log.warning("%s did not take the call: %s", handover.target, other.ending)
            return answered


def _pass_on(source: SipLine, sink: SipLine) -> None:
    """One frame, and any keys that come before it."""
    received: Audio | Key | Hold = source.receive()
    while isinstance(received, Key | Hold):
        if isinstance(received, Key):
            sink.press(received.key)
        received = source.receive()
    sink.play(received)
