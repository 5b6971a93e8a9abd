"""A minimal service behind Portero: it answers a call only if its token is good.

    portero keys public > portero.pem
    python examples/service.py portero.pem 5080    # with route.service = "sip:bank@127.0.0.1:5080"

It needs PyJWT and nothing of Portero's. It prints who was let in, and sends their audio back.
"""

import re
import select
import socket
import sys
import time
from pathlib import Path

import jwt


class TokenChecker:
    def __init__(self, public_key: str, address: str) -> None:
        self._public_key, self._address = public_key, address
        self._used: dict[str, int] = {}

    def account_of(self, token: str) -> str:
        """Raises `jwt.InvalidTokenError` unless it is signed, fresh, meant for us, and unused."""
        claims = jwt.decode(
            token, self._public_key, ["EdDSA"], audience=self._address, issuer="portero", leeway=2
        )
        self._used = {used: end for used, end in self._used.items() if end + 5 > time.time()}
        if claims["jti"] in self._used:
            raise jwt.InvalidTokenError("used before")
        self._used[claims["jti"]] = claims["exp"]
        return str(claims["sub"])


def status_for(invite: str, checker: TokenChecker) -> str:
    token = re.search(r"^X-Portero-Token: *(\S+)", invite, re.M | re.I)
    try:
        print("let in", checker.account_of(token[1] if token else ""), flush=True)
    except jwt.InvalidTokenError as error:
        print("turned away:", error, flush=True)
        return "403 Forbidden"
    return "200 OK"


def response(request: str, status: str, contact: str, media_port: int) -> str:
    copied = "".join(re.findall(r"^(?:Via|Record-Route|From|Call-ID|CSeq):.*\n", request, re.M))
    [to] = re.findall(r"^To:[^\r]*", request, re.M)
    body = ""
    if request.startswith("INVITE") and status == "200 OK":
        body = (
            "v=0\r\no=- 1 1 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\nm=audio"
            f" {media_port} RTP/AVP 0\r\n"
        )
    return (
        f"SIP/2.0 {status}\r\n{copied}{to}{'' if 'tag=' in to else ';tag=1'}\r\nContact:"
        f" <{contact}>\r\n"
        f"Content-Type: application/sdp\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )


def main(key_file: str, port: int) -> None:
    address = f"sip:bank@127.0.0.1:{port}"
    checker = TokenChecker(Path(key_file).read_text(), address)
    sip, media = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
    sip.bind(("127.0.0.1", port))
    media.bind(("127.0.0.1", 0))
    print("listening at", address, flush=True)
    while True:
        for ready in select.select([sip, media], [], [])[0]:
            data, sender = ready.recvfrom(8192)
            if ready is media:
                media.sendto(data, sender)
            elif not (request := data.decode()).startswith("ACK"):
                status = status_for(request, checker) if request.startswith("INVITE") else "200 OK"
                sip.sendto(
                    response(request, status, address, media.getsockname()[1]).encode(), sender
                )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
