"""The UDP and TCP payloads in a pcap or pcapng file, out of their tunnels and fragments."""

import functools
import logging
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, NamedTuple

import dpkt

from portero.errors import PorteroError

log = logging.getLogger(__name__)

Endpoint = tuple[str, int]

_LARGEST_RECORD = 1_000_000  # bytes; tcpdump keeps at most 262,144 of a packet
_DEEPEST = 8  # tunnels inside tunnels
_MOST_UNFINISHED = 1000  # datagrams that are waiting for a fragment
_MOST_FRAGMENTS = 64  # of one datagram
# What dpkt raises on bytes that are not what their header says.
_MALFORMED = (dpkt.Error, struct.error, ValueError, IndexError, AttributeError)


class Packet(NamedTuple):
    time: float
    source: Endpoint
    destination: Endpoint
    payload: bytes
    tcp_sequence: int | None = None


def packets(path: Path) -> Iterator[Packet]:
    """A frame that cannot be decoded is passed over, and so is a last one that is cut short."""
    try:
        with path.open("rb") as file:
            reader = dpkt.pcap.UniversalReader(_BoundedFile(file, path))
            if (to_ip := _LINKS.get(reader.datalink())) is None:
                raise PorteroError(
                    f"{path}: link type {reader.datalink()} is not one that Portero reads"
                )
            fragments = _Fragments()
            for time, frame in reader:
                with suppress(*_MALFORMED):
                    if packet := _innermost(float(time), to_ip(frame), fragments, path):
                        yield packet
    except EOFError:
        _warn_of_cut(path)
    except _MALFORMED:
        raise PorteroError(f"{path}: not a capture that Portero can read, or damaged") from None
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None


@functools.cache  # a capture is read more than once
def _warn_of_cut(path: Path) -> None:
    log.warning("%s: cut short in the middle of a packet; it is read up to there", path)


class _BoundedFile:
    """dpkt reads as many bytes as a record's header claims, and takes a part for the whole."""

    def __init__(self, file: BinaryIO, path: Path) -> None:
        self._file, self._path, self.seek = file, path, file.seek

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_RECORD:
            raise PorteroError(
                f"{self._path}: damaged; a record claims {size:,} bytes,"
                f" and the limit is {_LARGEST_RECORD:,}"
            )
        data = self._file.read(size)
        if 0 < len(data) < size:
            raise EOFError
        return data


# With empty tables of protocols, each of these decodes one layer and leaves the rest as bytes.
class _Ethernet(dpkt.ethernet.Ethernet):  # type: ignore[misc]
    _typesw: ClassVar[dict[int, Any]] = {}


class _Ip4(dpkt.ip.IP):  # type: ignore[misc]
    _protosw: ClassVar[dict[int, Any]] = {}


class _Ip6(dpkt.ip6.IP6):  # type: ignore[misc]
    _protosw: ClassVar[dict[int, Any]] = {}


def _ethernet(frame: bytes) -> bytes:
    """The IP packet in a frame, past any VLAN tags, MPLS labels and PPPoE."""
    ethernet = _Ethernet(frame)
    kind = ethernet._next_type or ethernet.type
    if kind == dpkt.ethernet.ETH_TYPE_PPPoE:
        return bytes(ethernet.data[8:])
    is_ip = kind in (dpkt.ethernet.ETH_TYPE_IP, dpkt.ethernet.ETH_TYPE_IP6)
    return bytes(ethernet.data) if is_ip else b""


def _gre(data: bytes) -> bytes:
    flags, kind = struct.unpack_from("!HH", data)
    inner = data[4 + 4 * (flags & 0xB000).bit_count() :]  # checksum, key and sequence number
    erspan_header = {0x88BE: 8 if flags & 0x1000 else 0, 0x22EB: 12, 0x6558: 0}
    return _ethernet(inner[erspan_header[kind] :]) if kind in erspan_header else inner


def _gtp(data: bytes) -> bytes:
    start = 12 if data[0] & 7 else 8
    while data[0] & 4 and data[start - 1] and data[start]:  # extension headers
        start += 4 * data[start]
    return data[start:]


def _tzsp(data: bytes) -> bytes:
    at = 4
    while data[at] != 1:  # tags, up to the one that ends them
        at += 2 + data[at + 1] if data[at] else 1
    return _ethernet(data[at + 1 :])


# Each of these gives the IP packet inside. Links are by tcpdump.org's numbers.
_LINKS: dict[int, Callable[[bytes], bytes]] = {
    0: lambda frame: frame[4:],
    1: _ethernet,
    12: bytes,
    101: bytes,
    108: lambda frame: frame[4:],
    113: lambda frame: _ethernet(frame[2:]),  # its header ends as Ethernet's does
    228: bytes,
    229: bytes,
    276: lambda frame: _ethernet(bytes(12) + frame[:2] + frame[20:]),
}
_TUNNELS_BY_PROTOCOL: dict[int, Callable[[bytes], bytes]] = {4: bytes, 41: bytes, 47: _gre}
_TUNNELS_BY_PORT: dict[int, Callable[[bytes], bytes]] = {
    2152: _gtp,
    4789: lambda vxlan: _ethernet(vxlan[8:]),
    6081: lambda geneve: _ethernet(geneve[8 + 4 * (geneve[0] & 63) :]),
    8472: lambda vxlan: _ethernet(vxlan[8:]),
    37008: _tzsp,
}


class _Fragments:
    def __init__(self) -> None:
        self._unfinished: dict[object, dict[int, tuple[bytes, bool]]] = {}

    def join(self, ip: Any) -> bytes:
        """The whole payload, or nothing while a fragment of it is missing."""
        if isinstance(ip, _Ip4):
            number, offset, more = ip.id, ip.offset, ip.mf
        elif header := ip.extension_hdrs.get(dpkt.ip.IP_PROTO_FRAGMENT):
            number, offset, more = header.id, header.frag_off, header.m_flag
        else:
            number = offset = more = 0
        if not offset and not more:
            return bytes(ip.data)
        if len(self._unfinished) > _MOST_UNFINISHED:
            self._unfinished.clear()
        parts = self._unfinished.setdefault(datagram := (ip.src, ip.dst, number), {})
        if len(parts) < _MOST_FRAGMENTS:
            parts[8 * offset] = ip.data, more
        whole, more = b"", True
        while more and (part := parts.get(len(whole))) and part[0]:
            whole, more = whole + part[0], part[1]
        if more:
            return b""
        del self._unfinished[datagram]
        return whole


def _innermost(time: float, data: bytes, fragments: _Fragments, path: Path) -> Packet | None:
    for _ in range(_DEEPEST):
        ip = _Ip6(data) if data[0] >> 4 == 6 else _Ip4(data)
        data = fragments.join(ip)
        if ip.p in _TUNNELS_BY_PROTOCOL:
            data = _TUNNELS_BY_PROTOCOL[ip.p](data)
        elif ip.p == dpkt.ip.IP_PROTO_TCP:
            tcp = dpkt.tcp.TCP(data)
            return Packet(time, *_ends(ip, tcp), tcp.data, tcp.seq) if tcp.data else None
        elif ip.p == dpkt.ip.IP_PROTO_UDP:
            udp = dpkt.udp.UDP(data)
            if len(udp) < udp.ulen:
                raise PorteroError(f"{path}: a packet is cut short; capture with `tcpdump -s 0`")
            # A call may have a tunnel's port, but neither SIP nor RTP begins with so low a byte.
            if udp.dport not in _TUNNELS_BY_PORT or udp.data[0] >= 0x40:
                return Packet(time, *_ends(ip, udp), udp.data)
            data = _TUNNELS_BY_PORT[udp.dport](udp.data)
        else:
            break
    return None


def _ends(ip: Any, transport: Any) -> tuple[Endpoint, Endpoint]:
    text = functools.partial(socket.inet_ntop, socket.AF_INET6 if ip.v == 6 else socket.AF_INET)
    return (text(ip.src), transport.sport), (text(ip.dst), transport.dport)
