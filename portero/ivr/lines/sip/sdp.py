"""Writes a peer's session description afresh, from the few checked values that a call needs.

pjsua2 then never sees the odd lines that make it abort, refuse a good call or overflow a buffer.
"""

import ipaddress
import re
from collections.abc import Collection, Iterator

from aiosipua import MediaDescription, SdpMessage, parse_sdp

from portero.ivr.lines.sip.worker_config import Srtp

_MOST_STREAMS = 8
_MOST_FORMATS = 16
_MOST_KEYS = 8
_DIRECTIONS = ("sendrecv", "sendonly", "recvonly", "inactive")
_STATIC_TYPES = {0: "PCMU", 3: "GSM", 8: "PCMA", 9: "G722", 18: "G729"}
_EVENTS = "TELEPHONE-EVENT"
_TOKEN = re.compile(r"[A-Za-z0-9/-]{1,24}")
_PTIME = re.compile(r"[1-9]0|1[0-9]0|200")  # milliseconds
# The lifetime, the key's index and the options that may follow are of no use to pjsua2.
_CRYPTO = re.compile(r"[1-9]\d{0,8} [A-Z0-9_]{1,40} inline:[A-Za-z0-9+/]{38,62}={0,2}", re.ASCII)


class Unacceptable(Exception):
    """Says why, without quoting the peer."""


def rebuilt(text: str, codecs: Collection[str], srtp: Srtp) -> str:
    """With the first audio stream that Portero can take, and every other one switched off."""
    try:
        session = parse_sdp(text)
    except ValueError:
        raise Unacceptable("its SDP is malformed") from None
    if len(session.media) > _MOST_STREAMS:
        raise Unacceptable(f"it has over {_MOST_STREAMS} media streams")
    reason = Unacceptable("it has no audio")
    for audio in (each for each in session.media if each.media == "audio" and each.port):
        try:
            address, chosen = _address(session, audio), list(_audio(session, audio, codecs, srtp))
        except Unacceptable as unacceptable:
            reason = unacceptable
            continue
        numbers = (session.origin.session_id, session.origin.session_version)
        origin = " ".join(each if re.fullmatch("[0-9]{1,20}", each) else "0" for each in numbers)
        lines = ["v=0", f"o=- {origin} IN IP4 {address}", "s=-", f"c=IN IP4 {address}", "t=0 0"]
        for stream in session.media:
            lines += chosen if stream is audio else [_switched_off(stream)]
        return "\r\n".join([*lines, ""])
    raise reason


def _address(session: SdpMessage, audio: MediaDescription) -> str:
    connection = audio.connection or session.connection
    try:
        return str(ipaddress.IPv4Address(connection.address if connection else ""))
    except ValueError:
        raise Unacceptable("its audio has no IPv4 address") from None


def _audio(
    session: SdpMessage, audio: MediaDescription, codecs: Collection[str], srtp: Srtp
) -> Iterator[str]:
    profile = audio.proto.upper()
    if profile not in ("RTP/AVP", "RTP/AVPF", "RTP/SAVP", "RTP/SAVPF"):
        raise Unacceptable("its audio is neither RTP nor SRTP with SDES keys")
    if not 0 < audio.port < 65_535:
        raise Unacceptable("its audio has no valid port")
    keys = _keys(audio, srtp, is_secure="S" in profile)
    formats = _formats(audio, codecs)
    yield f"m=audio {audio.port} {profile} {' '.join(map(str, formats))}"
    for number, name in formats.items():
        yield f"a=rtpmap:{number} {name.lower() if name == _EVENTS else name}/8000"
    yield from (f"a=crypto:{key}" for key in keys)
    for ptime in audio.attributes.get("ptime", [])[:1]:
        if _PTIME.fullmatch(ptime.strip()):
            yield f"a=ptime:{ptime.strip()}"
    for rtcp in audio.attributes.get("rtcp", [])[:1]:
        if (port := re.match("[1-9][0-9]{0,4}", rtcp)) and int(port[0]) < 65_536:
            yield f"a=rtcp:{port[0]}"
    stated = [*audio.attributes, *session.attributes, "sendrecv"]
    yield f"a={next(each for each in stated if each in _DIRECTIONS)}"


def _keys(audio: MediaDescription, srtp: Srtp, *, is_secure: bool) -> list[str]:
    found = (_CRYPTO.match(line.strip()) for line in audio.attributes.get("crypto", []))
    keys = [key[0] for key in found if key and srtp != "off"][:_MOST_KEYS]
    if is_secure and srtp == "off":
        raise Unacceptable('it needs SRTP, which is off; set sip.srtp = "optional"')
    if is_secure and not keys:
        raise Unacceptable("it needs SRTP, and has no valid key")
    if not is_secure and srtp == "required":
        raise Unacceptable('it is without SRTP, and sip.srtp is "required"')
    return keys


def _formats(audio: MediaDescription, codecs: Collection[str]) -> dict[int, str]:
    formats: dict[int, str] = {}
    for codec in audio.codecs:
        number, name = codec.payload_type, codec.encoding_name.upper()
        if number in _STATIC_TYPES:  # whatever it is called: some say G729a
            name = _STATIC_TYPES[number]
        elif not 96 <= number <= 127 or codec.clock_rate != 8000:
            continue
        if name in (*codecs, _EVENTS) and len(formats) < _MOST_FORMATS:
            formats[number] = name
    if set(formats.values()) <= {_EVENTS}:
        raise Unacceptable(f"it has none of the codecs {', '.join(codecs)}")
    return formats


def _switched_off(stream: MediaDescription) -> str:
    words = [stream.media, stream.proto, *stream.formats[:1]]
    if len(words) < 3 or not all(map(_TOKEN.fullmatch, words)):
        raise Unacceptable("its SDP has a malformed media line")
    return "m={} 0 {} {}".format(*words)
