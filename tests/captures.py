"""Makes packet captures of a call."""

import socket
import struct
from typing import NamedTuple

import dpkt

from portero.codecs.audio import frames
from portero.codecs.catalogue import codec

ETHERNET = bytes(12) + b"\x08\x00"
_MESSAGE = (
    '{start}\r\ni: {call}\r\nf: "<sip:other@x>"\r\n <sip:60{call};npdi@x>\r\nX-Long: {long}\r\n'
    "c: application/sdp\r\nl: {length}\r\n\r\n{sdp}"
)
_SDP = (
    "v=0\r\nc=IN IP4 127.0.0.{host}\r\nm=video 0 RTP/AVP 96\r\nm=audio {port} RTP/AVP 8 96\r\n"
    "a=rtpmap:96 telephone-event/8000\r\n"
)


class Datagram(NamedTuple):
    time: float
    from_caller: bool
    port: int
    payload: bytes


def datagrams(caller, other, keys=None, call=1):
    """`keys` are by frame. The SIP has compact headers and a folded line."""
    for from_caller, start in ((True, "INVITE sip:en@x SIP/2.0"), (False, "SIP/2.0 200 OK")):
        sdp = _SDP.format(host=1 + from_caller, port=4000 + call)
        text = _MESSAGE.format(start=start, call=call, long="k" * 300, length=len(sdp), sdp=sdp)
        yield Datagram(0 if from_caller else 0.01, from_caller, 5060, text.encode())
    for from_caller, audio in ((True, caller), (False, other)):
        encode = codec("alaw").encoder()
        for index, frame in enumerate(frames(audio)):
            stamp = (2**32 - 8000 + 160 * index) % 2**32
            packets = [(8, *encode(frame))]
            if from_caller and index in (keys or {}):
                packets += [(96, bytes(["0123456789*#".index(keys[index]), 0x80, 1, 0]))] * 3
            for kind, payload in packets:
                header = struct.pack("!BBHII", 0x80, kind, index, stamp, from_caller)
                yield Datagram(0.1 + index / 50, from_caller, 4000 + call, header + payload)


def udp(port, payload):
    return bytes(dpkt.udp.UDP(sport=port, dport=port, ulen=8 + len(payload), data=payload))


def ip(protocol, payload, from_caller=True, **fields):
    source, target = map(socket.inet_aton, ["127.0.0.2", "127.0.0.1"][:: 1 if from_caller else -1])
    return bytes(dpkt.ip.IP(src=source, dst=target, p=protocol, data=payload, **fields))


def over_udp(datagram):
    return [ip(17, udp(datagram.port, datagram.payload), datagram.from_caller)]


def write_capture(path, packets, link=1, frame=lambda packet: ETHERNET + packet, carry=over_udp):
    """`carry` gives a datagram's IP packets, and `frame` puts each on the link."""
    with path.open("wb") as file:
        writer = (dpkt.pcapng if path.suffix == ".pcapng" else dpkt.pcap).Writer(
            file, linktype=link
        )
        for datagram in sorted(packets, key=lambda each: each.time):
            for packet in carry(datagram):
                writer.writepkt(frame(packet), 1e9 + datagram.time)
    return path
