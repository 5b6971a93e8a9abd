"""Adds G.729 to the wheel, by registering libbcg729 as a codec.

The structures are those of pjmedia/codec.h in 2.15.1.
"""

import ctypes
from ctypes import POINTER, c_size_t, c_uint, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from portero.codecs.bcg729 import FRAME_BYTES, G729, library
from portero.ivr.lines.sip.native import Frame, Text, call, callback, keep, structure

_AUDIO, _PAYLOAD_TYPE, _NOT_OURS = 1, 18, 220_080
_CONCEAL_LOSS = 1 << 3

_Info = structure(type=c_uint, pt=c_uint, name=Text, rate=c_uint, channels=c_uint)
_Format = structure(count=c_uint8, pairs=Text * 32)
_Traits = structure(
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
_Choices = structure(
    frames=c_uint8, flags=c_uint8, sending=_Format, receiving=_Format, more=c_uint * 3
)
_Parameters = structure(traits=_Traits, choices=_Choices)
_Factory = structure(links=c_void_p * 2, data=c_void_p, operations=c_void_p)
_Codec = structure(links=c_void_p * 2, data=c_void_p, factory=c_void_p, operations=c_void_p)

_streams: dict[int, tuple[Any, G729]] = {}  # by the codec's address


def register() -> None:
    """Raises `PorteroError` if libbcg729 is not installed."""
    library()
    manager = call("pjmedia_endpt_get_codec_mgr", call("pjsua_get_pjmedia_endpt"))
    call("pjmedia_codec_mgr_register_factory", manager, ctypes.addressof(_FACTORY))


def _table(*callbacks: int) -> int:
    return keep((c_void_p * len(callbacks))(*callbacks))


@callback()
def _nothing() -> None:
    pass


@callback(c_void_p, POINTER(_Info))
def _is_ours(_: int, info: Any) -> int:
    return 0 if info[0].pt == _PAYLOAD_TYPE else _NOT_OURS


@callback(c_void_p, c_void_p, POINTER(_Parameters))
def _defaults(_: int, __: int, parameters: Any) -> None:
    traits = _Traits(8000, 1, 8000, 8000, ptime=10, sample_bits=16, pt=_PAYLOAD_TYPE)
    no_annex_b = _Format(1, (Text(b"annexb", 6), Text(b"no", 2)))
    parameters[0] = _Parameters(traits, _Choices(2, _CONCEAL_LOSS, receiving=no_annex_b))


@callback(c_void_p, POINTER(c_uint), POINTER(_Info))
def _list(_: int, count: Any, infos: Any) -> None:
    count[0], infos[0] = 1, _Info(_AUDIO, _PAYLOAD_TYPE, Text(b"G729", 4), 8000, 1)


@callback(c_void_p, c_void_p, POINTER(c_void_p))
def _allocate(factory: int, _: int, result: Any) -> None:
    codec = _Codec(factory=factory, operations=_CODEC_OPERATIONS)
    result[0] = ctypes.addressof(codec)
    _streams[result[0]] = codec, G729()


@callback(c_void_p, c_void_p)
def _free(_: int, codec: int) -> None:
    del _streams[codec]


@callback(c_void_p, c_void_p, c_size_t, POINTER(c_uint64), POINTER(c_uint), POINTER(Frame))
def _split(_: int, packet: int, size: int, time: Any, count: Any, frames: Any) -> None:
    count[0] = min(count[0], size // FRAME_BYTES)
    for n in range(count[0]):
        frames[n] = Frame(_AUDIO, packet + n * FRAME_BYTES, FRAME_BYTES, time[0] + 80 * n)


@callback(c_void_p, POINTER(Frame), c_uint, POINTER(Frame))
def _encode(codec: int, given: Any, room: int, result: Any) -> None:
    _fill(
        result[0], room, _streams[codec][1].encode(ctypes.string_at(given[0].data, given[0].size))
    )
    result[0].time = given[0].time


@callback(c_void_p, POINTER(Frame), c_uint, POINTER(Frame))
def _decode(codec: int, given: Any, room: int, result: Any) -> None:
    _fill(
        result[0], room, _streams[codec][1].decode(ctypes.string_at(given[0].data, given[0].size))
    )


@callback(c_void_p, c_uint, POINTER(Frame))
def _conceal(codec: int, room: int, result: Any) -> None:
    _fill(result[0], room, _streams[codec][1].decode(None))


def _fill(frame: Any, room: int, data: bytes) -> None:
    frame.type, frame.size = _AUDIO, min(len(data), room)
    ctypes.memmove(frame.data, data, frame.size)


_CODEC_OPERATIONS = _table(*[_nothing] * 4, _split, _encode, _decode, _conceal)
_FACTORY = _Factory(operations=_table(_is_ours, _defaults, _list, _allocate, _free, _nothing))
