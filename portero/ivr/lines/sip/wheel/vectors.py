"""Copies audio in and out of pjsua2's ByteVector. SWIG goes byte by byte, 90 times slower."""

import ctypes
from typing import Any

import pjsua2 as pj

from portero.ivr.lines.sip.wheel import IS_WHEEL

_Bounds = ctypes.c_size_t * 2  # a std::vector begins with the addresses of its data's two ends
_VECTOR_AT = 8  # in a MediaFrame, after its type


def audio_of(frame: Any) -> bytes:
    if not IS_WHEEL:
        return bytes(frame.buf)
    start, end = _Bounds.from_address(int(frame.this) + _VECTOR_AT)
    return ctypes.string_at(start, end - start)


class Vector:
    """Of a fixed size."""

    def __init__(self, size: int) -> None:
        self._vector = pj.ByteVector(bytes(size))
        if IS_WHEEL:
            start, _ = _Bounds.from_address(int(self._vector.this))
            self._data = memoryview((ctypes.c_char * size).from_address(start)).cast("B")

    def holding(self, data: bytearray) -> Any:
        if not IS_WHEEL:
            return pj.ByteVector(bytes(data))
        self._data[:] = data
        return self._vector
