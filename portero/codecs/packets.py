"""The UDP and TCP payloads in a pcap or pcapng file."""

import socket
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import dpkt

from portero.errors import PorteroError

Endpoint = tuple[str, int]


class Packet(NamedTuple):
    time: float
    source: Endpoint
    destination: Endpoint
    payload: bytes


def _bare(data: bytes) -> Any:
    return dpkt.ip6.IP6(data) if data[0] >> 4 == 6 else dpkt.ip.IP(data)


# By link type, as tcpdump.org numbers them.
_LINKS: dict[int, Callable[[bytes], Any]] = {
    0: lambda data: _bare(data[4:]),
    1: lambda data: dpkt.ethernet.Ethernet(data).data,
    12: _bare,
    101: _bare,
    113: lambda data: dpkt.ethernet.Ethernet(data[2:]).data,  # it ends as Ethernet's header does
    228: _bare,
    276: lambda data: dpkt.ethernet.Ethernet(bytes(12) + data[:2] + data[20:]).data,
}


def packets(path: Path) -> Iterator[Packet]:
    try:
        with path.open("rb") as file:
            reader = dpkt.pcap.UniversalReader(file)
            if (unwrap := _LINKS.get(reader.datalink())) is None:
                raise PorteroError(
                    f"{path}: link type {reader.datalink()} is not one that Portero reads"
                )
            for time, data in reader:
                ip = unwrap(data)
                inner = getattr(ip, "data", None)
                if isinstance(inner, dpkt.udp.UDP) and len(inner) < inner.ulen:
                    raise PorteroError(
                        f"{path}: a packet is cut short; capture with `tcpdump -s 0`"
                    )
                if isinstance(inner, dpkt.udp.UDP | dpkt.tcp.TCP) and inner.data:
                    ends = (_text(ip.src), inner.sport), (_text(ip.dst), inner.dport)
                    yield Packet(float(time), *ends, inner.data)
    except (dpkt.UnpackError, struct.error, ValueError, IndexError):
        raise PorteroError(f"{path}: not a whole capture; it is damaged or cut short") from None
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None


def _text(address: bytes) -> str:
    return socket.inet_ntop(socket.AF_INET if len(address) == 4 else socket.AF_INET6, address)
