"""A minimal SIP phone: light enough to make a hundred calls, and it sees every packet."""

import functools
import secrets
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from aiosipua import SipMessage, SipRequest, SipResponse, stringify_uri

from portero.codecs.audio import FRAME, Audio
from portero.codecs.catalogue import codec
from portero.codecs.sip import KEYS, live_streams
from portero.config.fields import split_address
from portero.errors import PorteroError
from portero.ivr.lines.line import HungUp

PCMU, EVENTS = 0, 101
SDP = "Content-Type: application/sdp\r\n"
_SO_TIMESTAMP = 29  # Linux's: the kernel notes when a packet came, however late it is read
_LEVELS = codec("ulaw").decoder()(bytes(range(256)))
_ORDER = np.argsort(_LEVELS).astype(np.uint8)
_STEPS = (_LEVELS[_ORDER][1:] + _LEVELS[_ORDER][:-1]) / 2


def bound(host: str = "127.0.0.1") -> socket.socket:
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind((host, 0))
    udp.setblocking(False)
    return udp


class Phone:
    def __init__(self, server: str, dialled: str = "en", caller: str = "bench") -> None:
        self.sip = bound()
        self.move()
        self.server = split_address(server)
        self.far_media = ("", 0)
        self.requests: list[SipRequest] = []
        """Those that the other end has sent."""
        self._here = "{}:{}".format(*self.sip.getsockname())
        self.target = f"sip:{dialled}@{server}"
        self.contact = f"sip:phone@{self._here}"
        self.from_header = f"<sip:{caller}@127.0.0.1>;tag={secrets.token_hex(4)}"
        self.to_header, self.call_id = f"<{self.target}>", secrets.token_hex(8)
        self.routes: list[str] = []
        self._cseq = self.sequence = self.stamp = 0
        self.ssrc, self.max_forwards = 1, 70

    def move(self) -> None:
        """Take a new port for media."""
        self.rtp = bound()
        self.rtp.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)

    def offer(self, direction: str = "sendrecv", port: int | None = None) -> str:
        port = port or self.rtp.getsockname()[1]
        return (
            f"v=0\r\no=- 1 {self._cseq + 1} IN IP4 127.0.0.1\r\ns=-\r\n"
            "c=IN IP4 127.0.0.1\r\nt=0 0\r\n"
            f"m=audio {port} RTP/AVP {PCMU} {EVENTS}\r\n"
            f"a=rtcp:{port}\r\n"  # or reports would go to the next port, which is not ours
            f"a=rtpmap:{EVENTS} telephone-event/8000\r\na={direction}\r\n"
        )

    def invite(self, offer: str = "", headers: str = "") -> int:
        """Call, or make a new offer in the call. Returns the final status."""
        answer = self.ask("INVITE", offer or self.offer(), f"{headers}{SDP}")
        if answer.status_code == 200:
            self.acknowledge(answer)
        return answer.status_code

    def acknowledge(self, answer: SipResponse, sdp: str = "") -> None:
        self.to_header = answer.get_header("To") or ""
        self.target = stringify_uri(answer.contact[0].uri)
        self.routes = self.routes or answer.get_header_values("Record-Route")[::-1]
        self.far_media = live_streams(answer).rtp_address or self.far_media
        self.request("ACK", sdp, SDP if sdp else "")

    def ask(self, method: str, body: str = "", headers: str = "") -> SipResponse:
        """Send a request until its final response comes."""
        message = self.request(method, body, headers)
        for tick in range(1, 2000):
            for response in self.responses():
                final = response.status_code >= 200
                if final and response.get_header("CSeq") == f"{self._cseq} {method}":
                    return response
            time.sleep(0.005)
            if tick % 200 == 0:
                self.sip.sendto(message, self.server)
        raise PorteroError(f"no answer to {method} from {self.target}")

    def request(self, method: str, body: str = "", headers: str = "") -> bytes:
        self._cseq += method != "ACK"
        message = (
            f"{method} {self.target} SIP/2.0\r\n"
            f"Via: SIP/2.0/UDP {self._here};branch=z9hG4bK{secrets.token_hex(6)}\r\n"
            + "".join(f"Route: {route}\r\n" for route in self.routes)
            + f"Max-Forwards: {self.max_forwards}\r\n"
            f"From: {self.from_header}\r\nTo: {self.to_header}\r\nCall-ID: {self.call_id}\r\n"
            f"CSeq: {self._cseq} {method}\r\nContact: <{self.contact}>\r\n{headers}"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
        self.sip.sendto(message, self.server)
        return message

    def speak(self, audio: Audio) -> None:
        """One packet."""
        self.send(PCMU, self.stamp, to_ulaw(audio.tobytes()))
        self.stamp += len(audio)

    def press(self, key: str, *, first: int = 0) -> None:
        """As RFC 4733 has it, with the end sent three times; from its `first` packet on."""
        packets = [(0, FRAME), (0, 2 * FRAME), *[(0x80, 3 * FRAME)] * 3]
        stamp = self.stamp  # another thread may be sending audio
        for index, (end, length) in list(enumerate(packets))[first:]:
            event = struct.pack("!BBH", KEYS.index(key), end | 10, length)
            self.send(EVENTS | 0x80 * (index == 0), stamp, event)

    def send(self, kind: int, stamp: int, payload: bytes) -> None:
        self.sequence += 1
        head = struct.pack("!BBHII", 0x80, kind, self.sequence % 65536, stamp, self.ssrc)
        self.rtp.sendto(head + payload, self.far_media)

    def listen(self) -> Iterator[tuple[float, Audio]]:
        """The packets that have come, with their time. Raises `HungUp` after a BYE."""
        with suppress(BlockingIOError):
            while True:
                packet, notes, _, _ = self.rtp.recvmsg(2048, 64)
                seconds, microseconds = struct.unpack("ll", notes[0][2])
                if (audio := self.decoded(packet[1] & 127, packet[12:])) is not None:
                    yield seconds + microseconds / 1e6, audio
        list(self.responses())
        if self.received("BYE"):
            raise HungUp

    def decoded(self, kind: int, payload: bytes) -> Audio | None:
        return from_ulaw(payload) if kind == PCMU else None

    def close(self) -> None:
        if self.far_media[1] and not self.received("BYE"):
            self.request("BYE")
        self.sip.close()
        self.rtp.close()

    def received(self, method: str) -> list[SipRequest]:
        return [request for request in self.requests if request.method == method]

    def respond(self, request: SipRequest) -> SipResponse:
        if request.method == "REFER":
            return response_to(request, 501, "Not Implemented")
        return response_to(request, 200, "OK")

    def responses(self) -> Iterator[SipResponse]:
        """The responses that have come. Requests are answered."""
        with suppress(BlockingIOError):
            while True:
                data, source = self.sip.recvfrom(65_535)
                if isinstance(message := SipMessage.parse(data), SipResponse):
                    yield message
                    continue
                self.requests.append(message)
                if message.method != "ACK":
                    self.sip.sendto(bytes(self.respond(message)), source)


def response_to(request: SipRequest, status: int, reason: str) -> SipResponse:
    response = SipResponse(status_code=status, reason_phrase=reason)
    for name in ("Via", "Record-Route", "From", "To", "Call-ID", "CSeq"):
        for value in request.get_header_values(name):
            response.add_header(name, value)
    return response


def from_ulaw(payload: bytes) -> Audio:
    return _LEVELS[np.frombuffer(payload, np.uint8)]


@functools.lru_cache(200)  # most packets are silence
def to_ulaw(audio: bytes) -> bytes:
    return _ORDER[np.searchsorted(_STEPS, np.frombuffer(audio, np.float32))].tobytes()
