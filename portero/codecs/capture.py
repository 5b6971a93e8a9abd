"""Calls out of a packet capture: each side's audio, and the caller's keys."""

import re
import struct
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from portero.codecs.audio import RATE, Audio, Seconds
from portero.codecs.catalogue import codec
from portero.codecs.files import LONGEST
from portero.codecs.packets import Endpoint, Packet, packets
from portero.errors import PorteroError

_STATIC = {0: "pcmu", 3: "gsm", 4: "g723", 8: "pcma", 9: "g722", 13: "cn", 18: "g729"}
_EVENT_KEYS = "0123456789*#"
_FEWEST_PACKETS = 5


class _Rtp(NamedTuple):
    time: float
    kind: int
    stamp: int
    stream: int
    payload: bytes


@dataclass
class CapturedCall:
    id: str = ""
    dialled: str = ""
    caller: str = ""
    start: float = 0
    stop: float = float("inf")
    theirs: set[Endpoint] = field(default_factory=set)
    """Where the caller sends and takes media."""
    ours: set[Endpoint] = field(default_factory=set)
    origin: Endpoint | None = None
    encodings: dict[int, str] = field(default_factory=lambda: {101: "telephone-event"} | _STATIC)
    encrypted: bool = False
    infos: dict[str, tuple[float, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Media:
    caller: Audio
    other: Audio
    keys: list[tuple[Seconds, str, bool]]
    """When, which, and whether by INFO."""


def calls(path: Path) -> list[CapturedCall]:
    """Those that SIP set up; or, if there is no SIP, each pair of ports that carried RTP."""
    by_id: dict[str, CapturedCall] = {}
    flows: dict[frozenset[Endpoint], CapturedCall] = {}
    counts: dict[frozenset[Endpoint], int] = defaultdict(int)
    for packet in packets(path):
        if re.match(rb"SIP/2\.0 |[A-Z]+ \S+ SIP/2\.0", packet.payload):
            _signal(packet, by_id)
        elif not by_id and _rtp(packet):
            ends = frozenset([packet.source, packet.destination])
            name = "RTP from {}:{}".format(*packet.source)
            call = CapturedCall(name, start=packet.time, theirs={packet.source})
            call.ours.add(packet.destination)
            flows.setdefault(ends, call)
            counts[ends] += 1
    found = [call for call in by_id.values() if call.ours and call.theirs]
    found = found or [call for ends, call in flows.items() if counts[ends] >= _FEWEST_PACKETS]
    if not found:
        raise PorteroError(f"{path}: no answered call and no RTP in this capture")
    return found


def media(path: Path, call: CapturedCall) -> Media:
    """The first ten minutes of it."""
    if call.encrypted:
        raise PorteroError(
            f"{path}: the call is encrypted (SRTP); replay Portero's own recording of it"
        )
    sides: tuple[list[_Rtp], list[_Rtp]] = ([], [])
    stop = min(call.stop, call.start + LONGEST)
    for packet in packets(path):
        if call.start <= packet.time <= stop and (rtp := _rtp(packet)):
            if packet.destination in call.ours:
                sides[0].append(rtp)
            elif packet.source in call.ours or packet.destination in call.theirs:
                sides[1].append(rtp)
    start = min((rtp.time for side in sides for rtp in side), default=call.start)
    events = [rtp for rtp in sides[0] if call.encodings.get(rtp.kind) == "telephone-event"]
    presses = {(rtp.stream, rtp.stamp): rtp for rtp in reversed(events) if rtp.payload[0] < 12}
    keys = [(rtp.time - start, _EVENT_KEYS[rtp.payload[0]], False) for rtp in presses.values()]
    keys += [(time - start, key, True) for time, key in call.infos.values()]
    caller, other = (_decoded(side, call, start, path) for side in sides)
    return Media(caller, other, sorted(keys))


def _signal(packet: Packet, by_id: dict[str, CapturedCall]) -> None:
    text = packet.payload.decode(errors="replace")

    def found(pattern: str) -> str:
        match = re.search(pattern, text, re.M | re.I)
        return match[1] if match else ""

    call_id = found(r"^(?:Call-ID|i) *: *(\S+)")
    if text.startswith("INVITE") and call_id not in by_id:
        users = found(r"\AINVITE sips?:([^@\s]*)@"), found(r"^(?:From|f) *:.*?sips?:([^@\s]*)@")
        by_id[call_id] = CapturedCall(call_id, *users, start=packet.time, origin=packet.source)
    call = by_id.get(call_id)
    if call is None or call.origin not in (packet.source, packet.destination):
        return  # or it is the same message, past a proxy
    if text.startswith("BYE"):
        call.stop = packet.time
    if text.startswith("INFO") and (key := found(r"^Signal *= *(1[01]|[0-9*#])")):
        call.infos.setdefault(
            found(r"^CSeq *: *(\d+)"), (packet.time, {"10": "*", "11": "#"}.get(key, key))
        )
    if port := found(r"^m=audio (\d+)"):
        callers = packet.source == call.origin
        (call.theirs if callers else call.ours).add((found(r"^c=IN IP[46] (\S+)"), int(port)))
        if not callers:
            call.ours.add((packet.source[0], int(port)))  # behind NAT, the SDP names another
            call.encrypted = "a=crypto" in text or "a=fingerprint" in text
        maps = re.findall(r"^a=rtpmap:(\d+) ([\w.-]+)", text, re.M)
        call.encodings |= {int(kind): name.lower() for kind, name in maps}


def _rtp(packet: Packet) -> _Rtp | None:
    data = packet.payload
    if len(data) < 13 or data[0] >> 6 != 2 or 72 <= data[1] & 127 <= 79:  # the last are RTCP
        return None
    start = 12 + 4 * (data[0] & 15)
    if data[0] & 16:
        start += 4 + 4 * int.from_bytes(data[start + 2 : start + 4])
    payload = data[start : len(data) - (data[-1] if data[0] & 32 else 0)]
    stamp, stream = struct.unpack_from("!II", data, 4)
    return _Rtp(packet.time, data[1] & 127, stamp, stream, payload) if payload else None


def _decoded(side: list[_Rtp], call: CapturedCall, start: float, path: Path) -> Audio:
    """Each packet goes where its timestamp says, whatever order they came in and however often."""
    streams: dict[tuple[int, str], list[_Rtp]] = defaultdict(list)
    for rtp in side:
        name = call.encodings.get(rtp.kind, f"payload type {rtp.kind}")
        if name not in ("telephone-event", "cn"):
            streams[rtp.stream, name].append(rtp)
    last = max((rtp.time for rtp in side), default=start)
    audio = np.zeros(round((last - start + 0.2) * RATE), np.float32)
    for (_, name), stream in streams.items():
        if name not in (*_STATIC.values(), "opus"):
            raise PorteroError(f"{path}: the call's audio is {name}, which Portero cannot decode")
        decode, ticks = codec(name).decoder(), 6 if name == "opus" else 1
        by_place = {
            ((rtp.stamp - stream[0].stamp + 2**31) % 2**32 - 2**31) // ticks: rtp for rtp in stream
        }
        origin = np.median([(rtp.time - start) * RATE - place for place, rtp in by_place.items()])
        for place, rtp in sorted(by_place.items()):
            at = min(max(round(origin + place), 0), len(audio))
            samples = decode(rtp.payload)[: len(audio) - at]
            audio[at : at + len(samples)] = samples
    return audio
