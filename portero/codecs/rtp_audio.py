"""The audio in one side's captured RTP packets."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from portero.codecs.audio import RATE, Audio, Seconds
from portero.codecs.catalogue import codec
from portero.codecs.rtp import RtpPacket, signed
from portero.errors import PorteroError

STATIC_TYPES = {0: "pcmu", 3: "gsm", 4: "g723", 8: "pcma", 9: "g722", 13: "cn", 18: "g729"}
EVENTS = "telephone-event"
_JUMP: Seconds = 0.25  # between the timestamps and the clock; jitter is less


def audio(packets: Sequence[RtpPacket], encodings: Mapping[int, str], start: Seconds) -> Audio:
    """Each packet goes where its timestamp says, whatever order they came in and however often."""
    streams: dict[tuple[int, str], list[RtpPacket]] = defaultdict(list)
    for packet in packets:
        name = encodings.get(packet.payload_type, f"payload type {packet.payload_type}")
        if name not in (EVENTS, "cn"):
            streams[packet.ssrc, name].append(packet)
    known = (*STATIC_TYPES.values(), "opus")
    for _, name in sorted(streams, key=lambda stream: len(streams[stream]))[-1:]:
        if name not in known:
            raise PorteroError(f"the call's audio is {name}, which Portero cannot decode")
    runs = [
        run
        for (_, name), stream in streams.items()
        if name in known
        for run in _decoded(stream, name, start)
    ]
    last = max((packet.time for packet in packets), default=start)
    result = np.zeros(round((last - start + 0.2) * RATE), np.float32)
    for run in sorted(runs, key=len):  # where they overlap, a stray packet gives way
        for place, samples in run:
            at = min(max(place, 0), len(result))
            result[at : at + len(samples)] = samples[: len(result) - at]
    return result


def _decoded(
    stream: list[RtpPacket], encoding: str, start: Seconds
) -> Iterator[list[tuple[int, Audio]]]:
    """For each run of packets, their audio and its place. A run is placed by when it arrived."""
    decode, ticks = codec(encoding).decoder(), 6 if encoding == "opus" else 1
    for run in _runs(stream, ticks * RATE):
        by_place = {signed(each.timestamp - run[0].timestamp, 32) // ticks: each for each in run}
        origin = np.median([(each.time - start) * RATE - place for place, each in by_place.items()])
        yield [(round(origin + at), decode(each.payload)) for at, each in sorted(by_place.items())]


def _runs(stream: list[RtpPacket], clock_rate: int) -> list[list[RtpPacket]]:
    """Split where the timestamps jump, as they do when a PBX changes the source of a stream."""
    first_copies: dict[tuple[int, int], RtpPacket] = {}
    for packet in stream:
        first_copies.setdefault((packet.sequence, packet.timestamp), packet)
    runs = [stream[:1]]
    for before, packet in itertools.pairwise(first_copies.values()):
        step = signed(packet.timestamp - before.timestamp, 32) / clock_rate
        in_order = step * signed(packet.sequence - before.sequence, 16) > 0
        if not in_order or abs(step - (packet.time - before.time)) > _JUMP:
            runs.append([])
        runs[-1].append(packet)
    return runs
