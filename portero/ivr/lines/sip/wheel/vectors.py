"""Copies audio in and out of pjsua2's ByteVector. SWIG goes byte by byte, 90 times slower."""

import ctypes
from typing import Any

import pjsua2 as pj

from portero.ivr.lines.sip.wheel import IS_WHEEL


def to_bytes(vector: Any) -> bytes:
    if not IS_WHEEL:
        return bytes(vector)
    start, end = _bounds(vector)
    return ctypes.string_at(start, end - start)


def overwritten(vector: Any, data: bytes) -> Any:
    """A ByteVector of these bytes. The given one has their length, and may be used for it."""
    if not IS_WHEEL:
        return pj.ByteVector(data)
    ctypes.memmove(_bounds(vector)[0], data, len(data))
    return vector


_Bounds = ctypes.c_size_t * 2


def _bounds(vector: Any) -> Any:
    """A std::vector begins with the addresses of its data's two ends."""
    return _Bounds.from_address(int(vector.this))
