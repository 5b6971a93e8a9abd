"""Keeps other senders away from a call's media port.

pjsua2 follows any sender of ten packets in a row, and has no setting against it. A burst can be
over before anything in Python could look, so on Linux the kernel drops them, with a socket filter.
"""

import ctypes
import os
import socket
import stat
import struct
import sys
from collections.abc import Collection
from contextlib import suppress

_FOLLOW_WITHIN = 5.0  # seconds after a new offer in which the media may move
_OVERLAP = 2.0  # seconds after a move in which the old sender may go on
_PERSISTENT, _PERIOD = 10, 2.0  # so many packets from another sender in so long are not strays
_MOST_DESCRIPTORS = 4096

# From Linux's socket.h and filter.h.
_ATTACH_FILTER, _DETACH_FILTER, _MEMINFO = 26, 27, 55
_LOAD_WORD, _LOAD_HALF, _IF_EQUAL, _RETURN = 0x20, 0x28, 0x15, 0x06
_SOURCE_HOST, _SOURCE_PORT = 0xFFF0_0000 + 12, 0


class RtpSourceFilter:
    """Takes media from the address in the SDP. Until some comes, also from the first other sender,
    who may be the caller behind NAT. All addresses are HOST:PORT.
    """

    def __init__(self, local: str, announced: str, previous: str, now: float) -> None:
        """`previous` is the sender before this offer, who may take a moment to stop."""
        self.local, self.announced, self.sender = local, announced, ""
        self._previous, self._offered_at = previous, now
        self._socket = _bound_to(int(local.rpartition(":")[2]))
        self._count_from, self._dropped = now, 0

    @property
    def only_sender(self) -> str:
        """Empty as long as packets from any other can get through."""
        return self.sender if self._socket and self.sender == self.announced else ""

    def is_hijacked(self, latest: str, now: float) -> bool:
        """Takes the source of the latest packet that got through."""
        if latest not in ("", self.sender):
            if self.sender and latest != self.announced:
                return now > self._count_from
            if latest != self._previous or now > self._offered_at + _FOLLOW_WITHIN:
                self._follow(latest, now)
        if not self.sender or not self._socket:
            return False
        dropped = _drops(self._socket)
        is_persistent = now >= self._count_from and dropped - self._dropped >= _PERSISTENT
        if not self._count_from <= now < self._count_from + _PERIOD:
            self._count_from, self._dropped = max(self._count_from, now), dropped
        return is_persistent

    def remove(self) -> None:
        if self._socket:
            with self._socket, suppress(OSError):  # none may have been attached yet
                self._socket.setsockopt(socket.SOL_SOCKET, _DETACH_FILTER, 0)
        self._socket = None

    def _follow(self, sender: str, now: float) -> None:
        self._count_from = now + _OVERLAP * bool(self.sender or self._previous)
        self.sender = sender
        if self._socket:
            self._dropped = _drops(self._socket)
            _let_through(self._socket, {sender, self.announced})


def _let_through(udp: socket.socket, senders: Collection[str]) -> None:
    steps = []
    for host, _, port in (sender.rpartition(":") for sender in senders):
        steps += [
            (_LOAD_WORD, 0, 0, _SOURCE_HOST),
            (_IF_EQUAL, 0, 3, int.from_bytes(socket.inet_aton(host))),
            (_LOAD_HALF, 0, 0, _SOURCE_PORT),
            (_IF_EQUAL, 0, 1, int(port)),
            (_RETURN, 0, 0, 0xFFFF),
        ]
    steps.append((_RETURN, 0, 0, 0))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    udp.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, program)


def _drops(udp: socket.socket) -> int:
    *_, drops = struct.unpack("9I", udp.getsockopt(socket.SOL_SOCKET, _MEMINFO, 36))
    return int(drops)


def _bound_to(port: int) -> socket.socket | None:
    """A second handle on one of this process's UDP sockets, where they can have filters."""
    for descriptor in range(_MOST_DESCRIPTORS if sys.platform == "linux" else 0):
        with suppress(OSError):
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                found = socket.socket(fileno=os.dup(descriptor))
                if found.type == socket.SOCK_DGRAM and found.getsockname()[1:] == (port,):
                    return found
                found.close()
    return None
