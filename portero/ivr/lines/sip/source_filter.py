"""Keeps all but one sender away from a media port, with a socket filter in Linux's kernel.

pjsua2 follows any sender of ten packets in a row, and has no setting against it. A burst can be
over before anything in Python could look.
"""

import ctypes
import os
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

# From Linux's socket.h and filter.h.
_ATTACH_FILTER, _DETACH_FILTER, _MEMINFO = 26, 27, 55
_LOAD_WORD, _LOAD_HALF, _IF_EQUAL, _RETURN = 0x20, 0x28, 0x15, 0x06
_SOURCE_HOST, _SOURCE_PORT = 0xFFF0_0000 + 12, 0


class RtpSourceFilter:
    def __init__(self, local: str, sender: str) -> None:
        """Both are HOST:PORT. Raises `OSError` where there are no such filters."""
        self._socket = _bound_to(int(local.rpartition(":")[2]))
        self.count_afresh()
        host, _, port = sender.rpartition(":")
        steps = [
            (_LOAD_WORD, 0, 0, _SOURCE_HOST),
            (_IF_EQUAL, 0, 3, int.from_bytes(socket.inet_aton(host))),
            (_LOAD_HALF, 0, 0, _SOURCE_PORT),
            (_IF_EQUAL, 0, 1, int(port)),
            (_RETURN, 0, 0, 0xFFFF),
            (_RETURN, 0, 0, 0),
        ]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in steps))
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        self._socket.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, program)

    def count_afresh(self) -> None:
        self._before = self._drops()

    @property
    def kept_out(self) -> int:
        """Packets."""
        return self._drops() - self._before

    def lower(self) -> None:
        with self._socket:
            self._socket.setsockopt(socket.SOL_SOCKET, _DETACH_FILTER, 0)

    def _drops(self) -> int:
        *_, drops = struct.unpack("9I", self._socket.getsockopt(socket.SOL_SOCKET, _MEMINFO, 36))
        return int(drops)


def _bound_to(port: int) -> socket.socket:
    """A second handle on one of this process's UDP sockets."""
    for entry in Path("/proc/self/fd").iterdir() if sys.platform == "linux" else ():
        with suppress(OSError):
            if entry.is_socket():
                found = socket.socket(fileno=os.dup(int(entry.name)))
                if found.type == socket.SOCK_DGRAM and found.getsockname()[1:] == (port,):
                    return found
                found.close()
    raise OSError(f"no socket has the port {port}")
