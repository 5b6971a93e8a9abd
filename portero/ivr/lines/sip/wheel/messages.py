"""Shows each SIP message to a `Screen` before the wheel acts on it, as a pjsip module."""

import ctypes
from collections.abc import Callable
from ctypes import c_int, c_void_p
from typing import Any

from portero.ivr.lines.sip.native import Text, call, callback, keep, structure
from portero.ivr.lines.sip.screen import Body, Refusal

_FIRST = 1  # a priority: before the transaction layer
_HANDLED = 1

# From sip_module.h, sip_transport.h and sip_msg.h. What is not used is left as bytes.
_Module = structure(
    links=c_void_p * 2,
    name=Text,
    id=c_int,
    priority=c_int,
    life_cycle=c_void_p * 4,
    on_request=c_void_p,
    on_response=c_void_p,
    others=c_void_p * 3,
)
_Received = structure(
    pool=c_void_p,
    transport_and_packet=ctypes.c_char * 0x1140,
    text=c_void_p,
    size=c_int,
    message=c_void_p,
    other_headers=c_void_p * 9,
    content_type=c_void_p,
)
_Message = structure(start_line_and_headers=ctypes.c_char * 104, body=c_void_p)
_MEDIA_TYPE_AT = 64  # in a Content-Type header; a body begins with its own


def install(screen: Callable[[bytes], Body | Refusal | None]) -> None:
    endpoint = call("pjsua_get_pjsip_endpt")

    @callback(c_void_p)
    def on_message(address: int) -> int | None:
        received = _Received.from_address(address)
        text = ctypes.string_at(received.text, received.size)
        if text.startswith(b"ACK") and call("pjsip_tsx_detect_merged_requests", address):
            return _HANDLED  # the wheel would try to answer it with 482, and abort
        match screen(text):
            case Refusal(status) if status:
                call("pjsip_endpt_respond_stateless", endpoint, address, status, None, None, None)
            case Body() as body:
                _replace(received, body)
                return None
            case None:
                return None
        return _HANDLED

    module = _Module(name=Text(b"screen", 6), id=-1, priority=_FIRST)
    module.on_request = module.on_response = on_message
    call("pjsip_endpt_register_module", endpoint, keep(module))


def _replace(received: Any, body: Body) -> None:
    message = _Message.from_address(received.message)
    message.body = received.content_type = None
    if body.text:
        parts = (b"application", body.subtype.encode(), body.text.encode())
        texts = [Text(part, len(part)) for part in parts]
        message.body = call("pjsip_msg_body_create", received.pool, *map(ctypes.addressof, texts))
        received.content_type = call("pjsip_ctype_hdr_create", received.pool)
        ctypes.memmove(
            received.content_type + _MEDIA_TYPE_AT, message.body, 2 * ctypes.sizeof(Text)
        )
