"""What Portero reads from a SIP message, live or captured. aiosipua does the parsing."""

import logging
import re
from email.parser import Parser
from urllib.parse import unquote

from aiosipua import SdpMessage, SipMessage, SipRequest, parse_address, parse_sdp

KEYS = "0123456789*#"
"""In the order of their event codes in RFC 4733."""
_KEY_NAMES = {key: key for key in KEYS} | {"10": "*", "11": "#"}
_DISPLAY_NAME = re.compile(r'^\s*"(?:[^"\\]|\\.)*"')
_LONGEST_USER = 64

logging.getLogger("aiosipua").setLevel(logging.ERROR)  # it warns of every wrong Content-Length


def dialled(invite: SipRequest) -> list[str]:
    """The number in the request line, then that in To: a trunk may put it in either."""
    return [user for user in (_user(invite.uri), _user(invite.get_header("To") or "")) if user]


def caller(invite: SipRequest) -> str:
    """The number that the network vouches for, or else the one that the caller shows."""
    asserted = ",".join(invite.get_header_values("P-Asserted-Identity"))
    addresses = [*re.split(r"(?<=>)\s*,", asserted), *invite.get_header_values("From")]
    users = [user for user in map(_user, addresses) if user]
    numbers = [user for user in users if re.fullmatch(r"\+?[\d(). -]+", user)]
    return next(iter(numbers + users), "")


def sdp(message: SipMessage) -> str:
    """Its session description, which may be one part of a multipart body. Empty if it has none."""
    kind = (message.content_type or "application/sdp").strip()
    if not kind.lower().startswith("multipart/"):
        return message.text if kind.lower().startswith("application/sdp") else ""
    # Only the first parts are read, which also bounds how deep they can be nested.
    body = Parser().parsestr(f"Content-Type: {kind}\r\n\r\n{message.text[:8000]}")
    parts = (part for part in body.walk() if part.get_content_type() == "application/sdp")
    return next((str(part.get_payload()) for part in parts), "")


def live_streams(message: SipMessage) -> SdpMessage:
    """Its description, less the streams that are switched off. Raises `ValueError`."""
    description = parse_sdp(sdp(message))
    description.media = [stream for stream in description.media if stream.port]
    return description


def info_key(info: SipMessage) -> str:
    """The key in an INFO, as application/dtmf-relay or application/dtmf. Empty if it has none."""
    found = re.search(r"(?:^ *Signal *=|\A) *(\d\d?|[*#])\s*$", info.text, re.M | re.I)
    return _KEY_NAMES.get(found[1], "") if found else ""


def _user(address: str) -> str:
    """The user of a sip: address, or the number of a tel: one."""
    address = _DISPLAY_NAME.sub("", address)  # it could hold a second address
    # aiosipua knows neither tel: nor parameters inside the user, such as `;npdi@`.
    address = re.sub(r"(?i)\btel:([^;>,\s]*)", r"sip:\1@-", address)
    address = re.sub(r"^([^;@]*);[^@>]*@", r"\1@", address)
    user = parse_address(address).uri.user or ""
    return unquote(user.partition(":")[0])[:_LONGEST_USER]
