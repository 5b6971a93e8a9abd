"""The least of a SIP phone: light enough to make a hundred calls, and it sees every packet."""

import functools
import re
import secrets
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from portero.codecs.audio import FRAME, Audio
from portero.codecs.catalogue import codec
from portero.config.fields import split_address
from portero.errors import PorteroError
from portero.ivr.lines.line import HungUp

PCMU, EVENTS = 0, 101
_KEYS = "0123456789*#"
_SO_TIMESTAMP = 29  # Linux's: the kernel notes when a packet came, however late it is read
_LEVELS = codec("ulaw").decoder()(bytes(range(256)))
_ORDER = np.argsort(_LEVELS).astype(np.uint8)
_STEPS = (_LEVELS[_ORDER][1:] + _LEVELS[_ORDER][:-1]) / 2


def bound() -> socket.socket:
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", 0))
    udp.setblocking(False)
    return udp


class Phone:
    def __init__(self, server: str, dialled: str = "en", caller: str = "bench") -> None:
        self.sip = bound()
        self.move()
        self.server = split_address(server)
        self.far_media = ("", 0)
        self.requests: list[str] = []
        """Those that the other end has sent."""
        self._here = "{}:{}".format(*self.sip.getsockname())
        self._target = f"sip:{dialled}@{server}"
        self._from = f"<sip:{caller}@127.0.0.1>;tag={secrets.token_hex(4)}"
        self._to, self._id = f"<{self._target}>", secrets.token_hex(8)
        self._routes: list[str] = []
        self._cseq = self._sequence = self.stamp = 0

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

    def invite(self, offer: str = "", *, acknowledge: bool = True) -> int:
        """Call, or make a new offer in the call. Returns the final status."""
        answer = self.ask("INVITE", offer or self.offer(), "Content-Type: application/sdp\r\n")
        if (status := int(answer.split()[1])) == 200:
            self._follow(answer)
            if acknowledge:
                self.request("ACK")
        return status

    def ask(self, method: str, body: str = "", headers: str = "") -> str:
        """Send a request until its final response comes."""
        message = self.request(method, body, headers)
        for tick in range(1, 2000):
            for response in self._signalling():
                final = response.split()[1] >= "200"
                if final and header(response, "CSeq") == f"{self._cseq} {method}":
                    return response
            time.sleep(0.005)
            if tick % 200 == 0:
                self.sip.sendto(message, self.server)
        raise PorteroError(f"no answer to {method} from {self._target}")

    def request(self, method: str, body: str = "", headers: str = "") -> bytes:
        self._cseq += method != "ACK"
        message = (
            f"{method} {self._target} SIP/2.0\r\n"
            f"Via: SIP/2.0/UDP {self._here};branch=z9hG4bK{secrets.token_hex(6)}\r\n"
            + "".join(f"Route: {route}\r\n" for route in self._routes)
            + f"Max-Forwards: 70\r\nFrom: {self._from}\r\nTo: {self._to}\r\nCall-ID: {self._id}\r\n"
            f"CSeq: {self._cseq} {method}\r\nContact: <sip:phone@{self._here}>\r\n{headers}"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
        self.sip.sendto(message, self.server)
        return message

    def speak(self, audio: Audio) -> None:
        """One packet."""
        self.send(PCMU, self.stamp, _encoded(audio.tobytes()))
        self.stamp += len(audio)

    def press(self, key: str, *, first: int = 0) -> None:
        """As RFC 4733 has it, with the end sent three times; from its `first` packet on."""
        packets = [(0, FRAME), (0, 2 * FRAME), *[(0x80, 3 * FRAME)] * 3]
        for index, (end, length) in list(enumerate(packets))[first:]:
            event = struct.pack("!BBH", _KEYS.index(key), end | 10, length)
            self.send(EVENTS | 0x80 * (index == 0), self.stamp, event)

    def send(self, kind: int, stamp: int, payload: bytes) -> None:
        self._sequence += 1
        head = struct.pack("!BBHII", 0x80, kind, self._sequence % 65536, stamp, 1)
        self.rtp.sendto(head + payload, self.far_media)

    def listen(self) -> Iterator[tuple[float, Audio]]:
        """The packets that have come, with their time. Raises `HungUp` after a BYE."""
        with suppress(BlockingIOError):
            while True:
                packet, notes, _, _ = self.rtp.recvmsg(2048, 64)
                seconds, microseconds = struct.unpack("ll", notes[0][2])
                if (audio := self.decoded(packet[1] & 127, packet[12:])) is not None:
                    yield seconds + microseconds / 1e6, audio
        list(self._signalling())
        if any(request.startswith("BYE") for request in self.requests):
            raise HungUp

    def decoded(self, kind: int, payload: bytes) -> Audio | None:
        return _LEVELS[np.frombuffer(payload, np.uint8)] if kind == PCMU else None

    def close(self) -> None:
        if self.far_media[1] and not any(request.startswith("BYE") for request in self.requests):
            self.request("BYE")
        self.sip.close()
        self.rtp.close()

    def respond(self, request: str) -> str:
        return "501 Not Implemented" if request.startswith("REFER") else "200 OK"

    def _follow(self, answer: str) -> None:
        self._to = header(answer, "To")
        self._target = header(answer, "Contact").partition("<")[2].partition(">")[0]
        self._routes = self._routes or re.findall(r"^Record-Route: *(.*?)\r", answer, re.M)[::-1]
        hosts, ports = re.findall(r"c=IN IP4 (\S+)", answer), re.findall(r"m=audio (\d+)", answer)
        self.far_media = hosts[0], int(ports[0])

    def _signalling(self) -> Iterator[str]:
        """The responses that have come. Requests are answered."""
        with suppress(BlockingIOError):
            while True:
                data, source = self.sip.recvfrom(8192)
                if (message := data.decode()).startswith("SIP/"):
                    yield message
                    continue
                self.requests.append(message)
                copied = "".join(re.findall(r"^(?:Via|From|To|Call-ID|CSeq):.*\n", message, re.M))
                response = f"SIP/2.0 {self.respond(message)}\r\n{copied}Content-Length: 0\r\n\r\n"
                self.sip.sendto(response.encode(), source)


@functools.lru_cache(200)  # most packets are silence
def _encoded(audio: bytes) -> bytes:
    return _ORDER[np.searchsorted(_STEPS, np.frombuffer(audio, np.float32))].tobytes()


def header(message: str, name: str) -> str:
    found = re.search(rf"^{name}: *(.*?)\r", message, re.M | re.I)
    return found[1] if found else ""
