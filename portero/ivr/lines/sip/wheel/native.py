"""The wheel's C library, and the means to call it and be called by it."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import pjsua2 as pj

IS_WHEEL = getattr(pj, "__version__", "") == "2.15.1.post1"

_kept: list[object] = []  # what C has pointers to


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(sys.modules["pjsua2._pjsua2"].__file__)


def call(name: str, *arguments: int | None) -> int:
    """A C function whose arguments and result are all pointers or integers."""
    function = library()[name]
    function.restype = ctypes.c_void_p
    return int(function(*map(ctypes.c_void_p, arguments)) or 0)


def structure(**fields: Any) -> Any:
    return type("_", (ctypes.Structure,), {"_fields_": list(fields.items())})


Text = structure(text=ctypes.c_char_p, size=ctypes.c_size_t)
"""pj_str_t."""


def keep(value: Any) -> int:
    """Its address, which stays valid for good."""
    _kept.append(value)
    return ctypes.addressof(value)


def callback(*arguments: Any) -> Callable[[Callable[..., int | None]], int]:
    """Turns a function into the address of a C one, for which None is success."""

    def wrap(function: Callable[..., int | None]) -> int:
        native = ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(lambda *given: function(*given) or 0)
        keep(native)
        return ctypes.cast(native, ctypes.c_void_p).value or 0

    return wrap


@functools.cache
def keep_thread_state(_: int) -> None:
    """Otherwise Python would create and free its state for this thread at every callback."""
    ctypes.pythonapi.PyGILState_Ensure()


def to_bytes(vector: Any) -> bytes:
    """SWIG copies byte by byte, which is 90 times slower."""
    return ctypes.string_at(_data(vector), vector.size()) if IS_WHEEL else bytes(vector)


def overwritten(vector: Any, data: bytes) -> Any:
    """A ByteVector of these bytes. The given one has their length, and may be used for it."""
    if not IS_WHEEL:
        return pj.ByteVector(data)
    ctypes.memmove(_data(vector), data, len(data))
    return vector


def _data(vector: Any) -> int:
    """A std::vector begins with the address of its data."""
    return ctypes.c_size_t.from_address(int(vector.this)).value
