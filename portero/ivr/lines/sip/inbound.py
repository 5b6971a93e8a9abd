"""An incoming SIP call as a `Line`, with the two ways of handing it over."""

import logging
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from portero.auth.call_info import CallInfo
from portero.auth.conversation import Handover
from portero.codecs.audio import Audio
from portero.config.settings import Settings
from portero.ivr.call import CallResult
from portero.ivr.lines.line import Hold, HungUp, Key, Line
from portero.ivr.lines.sip.call_info import call_info
from portero.ivr.lines.sip.invite import Invite
from portero.ivr.lines.sip.sip_line import Referral, SipLine

log = logging.getLogger(__name__)

Dial: TypeAlias = Callable[[str, str, dict[str, str]], socket.socket]
"""As `Dialler.dial`."""


def run_inbound(
    line: SipLine,
    invite: Invite,
    dial: Dial,
    settings: Settings,
    take: Callable[[Line, CallInfo], CallResult],
) -> None:
    """`take` runs the call, which is hung up afterwards."""
    call_id = secrets.token_hex(8)
    log.info("call from %s", invite.address, extra={"call": call_id})
    with line:
        info = call_info(call_id, invite, settings)
        outcome = take(InboundLine(line, dial, info.caller), info).outcome
        log.info("%s%s", outcome, line.ending and f": {line.ending}", extra={"call": call_id})


class InboundLine:
    def __init__(self, line: SipLine, dial: Dial, caller: str) -> None:
        self._line, self._dial, self._caller = line, dial, caller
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
        with SipLine(self._dial(handover.target, self._caller, handover.headers())) as other:
            if not other.is_answered(while_=self._line.receive):
                log.warning("%s did not take the call: %s", handover.target, other.ending)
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
