"""What a worker tells the server of an incoming INVITE."""

import json
from dataclasses import asdict, dataclass, field
from urllib.parse import unquote

from aiosipua import SipMessage, SipRequest, parse_params

from portero.codecs import sip

_PASSED = ("account", "purpose", "language", "reference")


@dataclass(frozen=True)
class Invite:
    address: str = ""
    sip_call_id: str = ""
    dialled: list[str] = field(default_factory=list)
    """The number in the request line, then that in To."""
    caller: str = ""
    passed: dict[str, str] = field(default_factory=dict, repr=False)
    """What the sender says of the caller, as yet unchecked."""


def summarise(data: bytes, source: str | None) -> str:
    """An `Invite` as JSON. Behind Kamailio there is no `source`, as the message names it."""
    message = SipMessage.parse(data)
    assert isinstance(message, SipRequest)
    # Kamailio's is the first header, so nothing that the sender wrote can come before it.
    address = source.rpartition(":")[0] if source else message.get_header("X-Portero-Source")
    parameters = parse_params(message.uri.partition("?")[0].replace("@", ";"))
    passed = {
        name: message.get_header(f"X-Portero-{name}") or unquote(parameters.get(name) or "")
        for name in _PASSED
    }
    invite = Invite(
        address or "",
        message.call_id or "",
        sip.dialled(message),
        sip.caller(message),
        {name: value for name, value in passed.items() if value},
    )
    return json.dumps(asdict(invite))
