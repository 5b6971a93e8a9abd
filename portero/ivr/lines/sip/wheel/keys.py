"""Takes key events out of a call's RTP, after it is decrypted and before the wheel reads it.

The wheel loses a key that comes as end packets alone, or with a lower sequence number.
"""

import ctypes
import time
from collections.abc import Callable
from ctypes import POINTER, c_int, c_ssize_t, c_void_p
from typing import Any

from portero.codecs import rtp
from portero.ivr.lines.sip.native import callback, structure

_LARGEST_EVENT = 20  # bytes with its header; any audio packet is larger, or has a static type
_FIRST_DYNAMIC_TYPE = 96

# From pjmedia's transport.h. What is not used is left as bytes.
_Transport = structure(name_and_type=ctypes.c_char * 40, operations=c_void_p)
_Operations = structure(others=c_void_p * 12, attach=c_void_p)
_Attachment = structure(addresses=ctypes.c_char * 72, others=c_void_p * 3, on_packet=c_void_p)
_Packet = structure(stream=c_void_p, data=c_void_p, size=c_ssize_t)
_Attach = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(_Attachment))
_OnPacket = ctypes.CFUNCTYPE(None, POINTER(_Packet))


class KeyTap:
    """One for each line, made once: C keeps pointers to its callbacks."""

    def __init__(self, on_key: Callable[[str], None]) -> None:
        self._on_key, self._detect = on_key, rtp.KeyDetector()
        self._operations = _Operations()
        self._attach_address = callback(c_void_p, POINTER(_Attachment))(self._attach)
        self._on_packet_address = callback(POINTER(_Packet))(self._on_packet)

    def insert(self, transport: int) -> None:
        """Into a call's media transport, before its stream starts."""
        fields, ours = _Transport.from_address(transport), ctypes.addressof(self._operations)
        if fields.operations != ours:
            ctypes.memmove(ours, fields.operations, ctypes.sizeof(_Operations))
            self._own_attach = _Attach(self._operations.attach)
            self._operations.attach, fields.operations = self._attach_address, ours
            self._detect = rtp.KeyDetector()

    def _attach(self, transport: int, attachment: Any) -> int:
        if attachment[0].on_packet not in (None, self._on_packet_address):
            self._own_on_packet = _OnPacket(attachment[0].on_packet)
            attachment[0].on_packet = self._on_packet_address
        return int(self._own_attach(transport, attachment))

    def _on_packet(self, packet: Any) -> None:
        if 0 < (size := packet[0].size) <= _LARGEST_EVENT:
            event = rtp.parse(time.monotonic(), ctypes.string_at(packet[0].data, size))
            if event and event.payload_type >= _FIRST_DYNAMIC_TYPE:
                if key := self._detect(event):
                    self._on_key(key)
                return
        self._own_on_packet(packet)
