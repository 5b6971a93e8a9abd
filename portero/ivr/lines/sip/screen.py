"""What a worker refuses, or rewrites, before pjsua2 acts on a SIP message."""

import re
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass

from aiosipua import SipMessage, SipRequest

from portero.codecs import sip
from portero.ivr.lines.sip.sdp import Unacceptable, rebuilt
from portero.ivr.lines.sip.wire import Kind
from portero.ivr.lines.sip.worker_config import WorkerConfig

LARGEST = 3999
"""Bytes: the wheel reads no more of a message."""
_NEGOTIATING = ("INVITE", "ACK", "PRACK", "UPDATE")


@dataclass(frozen=True)
class Refusal:
    status: int = 0
    """With none, the message is dropped."""


@dataclass(frozen=True)
class Body:
    """Takes the place of the message's own. Its type is application/SUBTYPE."""

    subtype: str = ""
    text: str = ""


class Screen:
    def __init__(
        self, codecs: Collection[str], config: WorkerConfig, report: Callable[[Kind, str], None]
    ) -> None:
        self._codecs, self._config, self._report = codecs, config, report
        self.takes_calls = True

    def __call__(self, data: bytes) -> Body | Refusal | None:
        try:
            message = SipMessage.parse(data)
            method = message.method.upper() if isinstance(message, SipRequest) else ""
            return self._screen(message, method, data)
        except Exception:  # it is called from C, which would take the message as it is
            return Refusal()

    def _screen(self, message: SipMessage, method: str, data: bytes) -> Body | Refusal | None:
        can_refuse = method not in ("", "ACK")
        if (checksum := str(zlib.crc32(data))) == self._config.suspect:
            self._log("refused a retransmission of the message that may have stopped a worker")
            return Refusal(500 * can_refuse)
        self._report(Kind.READING, checksum)
        if len(data) > LARGEST:
            self._log(f"refused a message of over {LARGEST:,} bytes")
            return Refusal(513 * can_refuse)
        if not all(map(_is_sip_address, _return_path(message))):
            return Refusal(400 * can_refuse)
        if method == "OPTIONS" and not self.takes_calls and not _in_a_call(message):
            return Refusal(503)
        if method == "INFO":
            key = sip.info_key(message)
            return Body("dtmf-relay", f"Signal={key}\r\nDuration=100\r\n") if key else Refusal(200)
        if method == "NOTIFY" and "sipfrag" in (message.content_type or "").lower():
            return None
        negotiates = message.cseq and message.cseq.method.upper() in _NEGOTIATING
        if not (description := negotiates and sip.sdp(message)):
            return Body()
        try:
            return Body("sdp", rebuilt(description, self._codecs, self._config.srtp))
        except Unacceptable as reason:
            self._log(f"refused an {'offer' if can_refuse else 'answer'}: {reason}")
            return Refusal(488) if can_refuse else Body()

    def _log(self, line: str) -> None:
        self._report(Kind.LOG, line)


def _return_path(message: SipMessage) -> list[str]:
    return message.get_header_values("Contact") + message.get_header_values("Record-Route")


def _is_sip_address(address: str) -> bool:
    """The wheel aborts when it has to send to any other kind."""
    return bool(re.match(r'(?i)(?:"(?:[^"\\]|\\.)*"\s*<|[^"<:]*<)?\s*sips?:', address))


def _in_a_call(message: SipMessage) -> bool:
    return bool(message.to_addr and message.to_addr.tag)
