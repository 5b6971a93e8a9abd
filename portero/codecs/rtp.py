"""RTP packets, and the key presses in them (RFC 4733). Workers use this, so it imports little."""

import struct
from collections import deque
from typing import NamedTuple

from portero.codecs.sip import KEYS

_SAME_PRESS = 480  # ticks: two presses begin at least 80 ms apart, and one's packets 50 ms at most
_LONGEST_GAP = 2.0  # seconds between the packets of one press
_LATE = 0.2  # seconds after the end of a press in which its earlier packets may still come


class RtpPacket(NamedTuple):
    time: float
    payload_type: int
    sequence: int
    timestamp: int
    ssrc: int
    payload: bytes


def parse(time: float, data: bytes) -> RtpPacket | None:
    if len(data) < 13 or data[0] >> 6 != 2 or 72 <= data[1] & 127 <= 79:  # the last are RTCP
        return None
    start = 12 + 4 * (data[0] & 15)
    if data[0] & 16:
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    payload = data[start : len(data) - (data[-1] if data[0] & 32 else 0)]
    sequence, timestamp, ssrc = struct.unpack_from("!HII", data, 2)
    return RtpPacket(time, data[1] & 127, sequence, timestamp, ssrc, payload) if payload else None


def signed(difference: int, bits: int) -> int:
    """Of two counters that wrap around."""
    half = 1 << bits - 1
    return (difference + half) % (2 * half) - half


class KeyDetector:
    """Finds each press once, whichever of its packets come, in whatever order.

    A stream may begin at any sequence number, and a relay may restamp each packet.
    """

    def __init__(self) -> None:
        self._presses = deque[tuple[RtpPacket, RtpPacket]](maxlen=8)  # first and latest packets

    def __call__(self, event: RtpPacket) -> str:
        """The key, if this packet is the first of a press."""
        if len(event.payload) < 4 or event.payload[0] >= len(KEYS):
            return ""
        for index, (first, latest) in reversed(list(enumerate(self._presses))):
            if _belongs(event, first, latest):
                if _duration(event) >= _duration(latest):
                    self._presses[index] = first, event
                return ""
        self._presses.append((event, event))
        return KEYS[event.payload[0]]


def _belongs(event: RtpPacket, first: RtpPacket, latest: RtpPacket) -> bool:
    if (event.ssrc, event.payload[0]) != (first.ssrc, first.payload[0]):
        return False
    if event.time - latest.time > _LONGEST_GAP:
        return False
    if _is_end(latest) and not _is_end(event):  # a late packet, or the same key again
        was_sent_before = signed(event.sequence - latest.sequence, 16) < 0
        return was_sent_before and event.time - latest.time < _LATE
    if (step := signed(event.timestamp - latest.timestamp, 32)) > 0:
        growth = _duration(event) - _duration(latest)
        return (growth > 0 and not _is_end(latest)) or (growth >= 0 and step < _SAME_PRESS)
    return signed(event.timestamp - first.timestamp, 32) > -_SAME_PRESS


def _duration(event: RtpPacket) -> int:
    return int.from_bytes(event.payload[2:4])


def _is_end(event: RtpPacket) -> bool:
    return bool(event.payload[1] & 0x80)
