"""Inside a worker: pjproject's C interface, for what its Python binding lacks."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

import pjsua2 as pj

_kept: list[object] = []  # what C has pointers to


@functools.cache
def _function(name: str) -> Any:
    function = ctypes.CDLL(sys.modules[pj.Endpoint.__module__]._pjsua2.__file__)[name]
    function.restype = ctypes.c_void_p
    return function


def call(name: str, *arguments: int | None) -> int:
    """A C function whose arguments and result are all pointers or integers."""
    return int(_function(name)(*map(ctypes.c_void_p, arguments)) or 0)


def structure(**fields: Any) -> Any:
    return type("_", (ctypes.Structure,), {"_fields_": list(fields.items())})


Text = structure(text=ctypes.c_char_p, size=ctypes.c_size_t)
"""pj_str_t."""
Frame = structure(
    type=ctypes.c_uint,
    data=ctypes.c_void_p,
    size=ctypes.c_size_t,
    time=ctypes.c_uint64,
    bits=ctypes.c_uint,
)
"""pjmedia_frame."""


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
