"""Calls out of a packet capture: each side's audio, and the caller's keys."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from aiosipua import SipMessage, SipRequest

from portero.codecs import rtp, rtp_audio, sip
from portero.codecs.audio import Audio, Seconds
from portero.codecs.files import LONGEST
from portero.codecs.packets import Endpoint, Packet, packets
from portero.codecs.rtp_audio import EVENTS, STATIC_TYPES
from portero.errors import PorteroError

_FEWEST_PACKETS = 5  # of a stream that no SIP announced
_START_LINE = re.compile(rb"[\r\n]*(SIP/2\.0 \d|[A-Z]+ \S+ SIP/2\.0)")
_LARGEST_MESSAGE = 65_535  # bytes
_MOST_SEGMENTS = 200  # of a TCP stream, that are waiting for an earlier one


@dataclass
class CapturedCall:
    id: str = ""
    dialled: str = ""
    caller: str = ""
    start: float = 0
    stop: float = float("inf")
    caller_media: set[Endpoint] = field(default_factory=set)
    server_media: set[Endpoint] = field(default_factory=set)
    origin: Endpoint | None = None
    """Where the INVITE came from."""
    encodings: dict[int, str] = field(default_factory=lambda: {101: EVENTS} | STATIC_TYPES)
    encrypted: bool = False
    info_keys: dict[str | None, tuple[float, str]] = field(default_factory=dict)
    """By CSeq, so that a retransmission counts once."""


@dataclass(frozen=True)
class Media:
    caller: Audio
    other: Audio
    keys: list[tuple[Seconds, str, bool]]
    """When, which, and whether by INFO."""


def calls(path: Path) -> list[CapturedCall]:
    """The calls that SIP set up; or, if there is no SIP, each pair of ports that carried RTP."""
    by_id: dict[str, CapturedCall] = {}
    flows: dict[frozenset[Endpoint], CapturedCall] = {}
    counts = Counter[frozenset[Endpoint]]()
    streams: dict[tuple[Endpoint, Endpoint], _TcpStream] = {}
    for packet in packets(path):
        is_sip, way = _START_LINE.match(packet.payload), (packet.source, packet.destination)
        if packet.tcp_sequence is not None:
            if is_sip or way in streams:
                stream = streams.setdefault(way, _TcpStream(packet.tcp_sequence))
                for message in stream.messages(packet.tcp_sequence, packet.payload):
                    _note_signalling(packet._replace(payload=message), by_id)
        elif is_sip:
            _note_signalling(packet, by_id)
        elif not by_id and rtp.parse(packet.time, packet.payload):
            name = "RTP from {}:{}".format(*packet.source)
            call = CapturedCall(name, start=packet.time, caller_media={packet.source})
            call.server_media.add(packet.destination)
            flows.setdefault(frozenset(way), call)
            counts[frozenset(way)] += 1
    found = [call for call in by_id.values() if call.server_media and call.caller_media]
    found = found or [call for ends, call in flows.items() if counts[ends] >= _FEWEST_PACKETS]
    if not found:
        raise PorteroError(f"{path}: no answered call and no RTP in this capture")
    return found


def media(path: Path, call: CapturedCall) -> Media:
    """The first ten minutes of the call."""
    if call.encrypted:
        raise PorteroError(
            f"{path}: the call is encrypted (SRTP); replay Portero's own recording of it"
        )
    sent, received = list[rtp.RtpPacket](), list[rtp.RtpPacket]()
    stop = min(call.stop, call.start + LONGEST)
    for packet in packets(path):
        if call.start <= packet.time <= stop and (each := rtp.parse(packet.time, packet.payload)):
            if packet.destination in call.server_media:
                sent.append(each)
            elif packet.source in call.server_media or packet.destination in call.caller_media:
                received.append(each)
    start = min((each.time for each in sent + received), default=call.start)
    events = [each for each in sent if call.encodings.get(each.payload_type) == EVENTS]
    detect = rtp.KeyDetector()
    keys = [(each.time - start, key, False) for each in events if (key := detect(each))]
    keys += [(time - start, key, True) for time, key in call.info_keys.values()]
    try:
        caller, other = (rtp_audio.audio(side, call.encodings, start) for side in (sent, received))
    except PorteroError as error:
        raise PorteroError(f"{path}: {error}") from None
    return Media(caller, other, sorted(keys))


class _TcpStream:
    """One direction of a connection that carries SIP."""

    def __init__(self, sequence: int) -> None:
        self._next, self._unread = sequence, b""
        self._segments: dict[int, bytes] = {}

    def messages(self, sequence: int, segment: bytes) -> Iterator[bytes]:
        """Those that this segment completes."""
        if 0 < (sequence - self._next) % 2**32 < 2**31 and _START_LINE.match(segment):
            self._next, self._unread = sequence, b""  # the capture has lost a segment
        if len(self._segments) > _MOST_SEGMENTS:
            self._segments.clear()
        self._segments[sequence] = segment
        while segment := self._segments.pop(self._next, b""):
            self._unread = (self._unread + segment).lstrip(b"\r\n")[:_LARGEST_MESSAGE]
            self._next = (self._next + len(segment)) % 2**32
            while (size := self._first_size()) and size <= len(self._unread):
                yield self._unread[:size]
                self._unread = self._unread[size:].lstrip(b"\r\n")

    def _first_size(self) -> int:
        head, blank_line, _ = self._unread.partition(b"\r\n\r\n")
        body = 0
        with suppress(ValueError):
            body = max(SipMessage.parse(head).content_length, 0) if blank_line else 0
        return len(head + blank_line) + body if blank_line else 0


def _note_signalling(packet: Packet, by_id: dict[str, CapturedCall]) -> None:
    try:
        message = SipMessage.parse(packet.payload.lstrip(b"\r\n"))
        description = sip.live_streams(message)
    except ValueError:
        return
    call_id = message.call_id or ""
    method = message.method if isinstance(message, SipRequest) else ""
    if isinstance(message, SipRequest) and method == "INVITE" and call_id not in by_id:
        parties = next(iter(sip.dialled(message)), ""), sip.caller(message)
        by_id[call_id] = CapturedCall(call_id, *parties, start=packet.time, origin=packet.source)
    call = by_id.get(call_id)
    if call is None or call.origin not in (packet.source, packet.destination):
        return  # or it is the same message, past a proxy
    if method == "BYE":
        call.stop = packet.time
    if method == "INFO" and (key := sip.info_key(message)):
        call.info_keys.setdefault(message.get_header("CSeq"), (packet.time, key))
    if (audio := description.audio) and (address := description.rtp_address):
        if packet.source == call.origin:
            call.caller_media.add(address)
        else:  # behind NAT, the description names another host than the packets do
            call.server_media |= {address, (packet.source[0], audio.port)}
            attributes = description.attributes | audio.attributes
            call.encrypted = "crypto" in attributes or "fingerprint" in attributes
        named = (each for each in audio.codecs if each.encoding_name)
        call.encodings |= {each.payload_type: each.encoding_name.lower() for each in named}
