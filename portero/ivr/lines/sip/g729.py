"""Teaches pjsua2 G.729, by registering libbcg729 as a codec through pjmedia's C interface.

The structures are those of pjmedia/codec.h in 2.15.1. Any other version is left as it is.
"""

import ctypes
import sys
from collections.abc import Callable
from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_size_t,
    c_uint,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
)
from typing import Any

from portero.codecs.bcg729 import FRAME_BYTES, G729, library

_VERSION = "2.15.1"
_AUDIO, _PAYLOAD_TYPE, _NOT_OURS = 1, 18, 220_080
_CONCEAL_LOSS = 1 << 3


def _structure(**fields: Any) -> Any:
    return type("_", (Structure,), {"_fields_": list(fields.items())})


_Text = _structure(text=c_char_p, size=c_size_t)
_Info = _structure(type=c_uint, pt=c_uint, name=_Text, rate=c_uint, channels=c_uint)
_Frame = _structure(type=c_uint, data=c_void_p, size=c_size_t, time=c_uint64, bits=c_uint)
_Format = _structure(count=c_uint8, pairs=_Text * 32)
_Traits = _structure(
    rate=c_uint,
    channels=c_uint,
    usual_bps=c_uint,
    most_bps=c_uint,
    largest_frame=c_uint,
    ptime=c_uint16,
    ptime_divisor=c_uint8,
    encoder_ptime=c_uint16,
    encoder_ptime_divisor=c_uint8,
    sample_bits=c_uint8,
    pt=c_uint8,
    format=c_uint,
)
_Choices = _structure(
    frames=c_uint8, flags=c_uint8, sending=_Format, receiving=_Format, more=c_uint * 3
)
_Parameters = _structure(traits=_Traits, choices=_Choices)
_Factory = _structure(links=c_void_p * 2, data=c_void_p, operations=c_void_p)
_Codec = _structure(links=c_void_p * 2, data=c_void_p, factory=c_void_p, operations=c_void_p)

_streams: dict[int, tuple[Any, G729]] = {}  # by the codec's address
_for_ever: list[object] = []  # what C has pointers to


def register(version: str) -> None:
    if version != _VERSION:
        return
    library()
    pjmedia = ctypes.CDLL(sys.modules["pjsua2._pjsua2"].__file__)
    pjmedia.pjsua_get_pjmedia_endpt.restype = pjmedia.pjmedia_endpt_get_codec_mgr.restype = c_void_p
    manager = pjmedia.pjmedia_endpt_get_codec_mgr(c_void_p(pjmedia.pjsua_get_pjmedia_endpt()))
    pjmedia.pjmedia_codec_mgr_register_factory(c_void_p(manager), ctypes.byref(_FACTORY))


def _callback(*arguments: Any) -> Callable[[Callable[..., int | None]], int]:
    """Turns a function into the address of a C one, for which None is success."""

    def wrap(function: Callable[..., int | None]) -> int:
        native = ctypes.CFUNCTYPE(ctypes.c_int, *arguments)(lambda *given: function(*given) or 0)
        _for_ever.append(native)
        return ctypes.cast(native, c_void_p).value or 0

    return wrap


def _table(*callbacks: int) -> int:
    _for_ever.append(table := (c_void_p * len(callbacks))(*callbacks))
    return ctypes.addressof(table)


@_callback()
def _nothing() -> None:
    pass


@_callback(c_void_p, POINTER(_Info))
def _is_ours(_: int, info: Any) -> int:
    return 0 if info[0].pt == _PAYLOAD_TYPE else _NOT_OURS


@_callback(c_void_p, c_void_p, POINTER(_Parameters))
def _defaults(_: int, __: int, parameters: Any) -> None:
    traits = _Traits(8000, 1, 8000, 8000, ptime=10, sample_bits=16, pt=_PAYLOAD_TYPE)
    no_annex_b = _Format(1, (_Text(b"annexb", 6), _Text(b"no", 2)))
    parameters[0] = _Parameters(traits, _Choices(2, _CONCEAL_LOSS, receiving=no_annex_b))


@_callback(c_void_p, POINTER(c_uint), POINTER(_Info))
def _list(_: int, count: Any, infos: Any) -> None:
    count[0], infos[0] = 1, _Info(_AUDIO, _PAYLOAD_TYPE, _Text(b"G729", 4), 8000, 1)


@_callback(c_void_p, c_void_p, POINTER(c_void_p))
def _allocate(factory: int, _: int, result: Any) -> None:
    codec = _Codec(factory=factory, operations=_CODEC_OPERATIONS)
    result[0] = ctypes.addressof(codec)
    _streams[result[0]] = codec, G729()


@_callback(c_void_p, c_void_p)
def _free(_: int, codec: int) -> None:
    del _streams[codec]


@_callback(c_void_p, c_void_p, c_size_t, POINTER(c_uint64), POINTER(c_uint), POINTER(_Frame))
def _split(_: int, packet: int, size: int, time: Any, count: Any, frames: Any) -> None:
    count[0] = min(count[0], size // FRAME_BYTES)
    for n in range(count[0]):
        frames[n] = _Frame(_AUDIO, packet + n * FRAME_BYTES, FRAME_BYTES, time[0] + 80 * n)


@_callback(c_void_p, POINTER(_Frame), c_uint, POINTER(_Frame))
def _encode(codec: int, given: Any, room: int, result: Any) -> None:
    _fill(
        result[0], room, _streams[codec][1].encode(ctypes.string_at(given[0].data, given[0].size))
    )
    result[0].time = given[0].time


@_callback(c_void_p, POINTER(_Frame), c_uint, POINTER(_Frame))
def _decode(codec: int, given: Any, room: int, result: Any) -> None:
    _fill(
        result[0], room, _streams[codec][1].decode(ctypes.string_at(given[0].data, given[0].size))
    )


@_callback(c_void_p, c_uint, POINTER(_Frame))
def _conceal(codec: int, room: int, result: Any) -> None:
    _fill(result[0], room, _streams[codec][1].decode(None))


def _fill(frame: Any, room: int, data: bytes) -> None:
    frame.type, frame.size = _AUDIO, min(len(data), room)
    ctypes.memmove(frame.data, data, frame.size)


_CODEC_OPERATIONS = _table(*[_nothing] * 4, _split, _encode, _decode, _conceal)
_FACTORY = _Factory(operations=_table(_is_ours, _defaults, _list, _allocate, _free, _nothing))
