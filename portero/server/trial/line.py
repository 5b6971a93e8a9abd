"""The browser's line, with what a real one must not have: the reason for each verdict.

It also serves its page, and starts the conversations that the page asks for.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from websockets.datastructures import Headers
from websockets.http11 import Response

from portero.auth.conversation import Output, TaskDone
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Verify
from portero.dialogs.events import Signal
from portero.errors import BadInput
from portero.ivr.lines.browser import BrowserLine
from portero.ivr.lines.connection import Connection, Refused
from portero.ivr.lines.line import HungUp
from portero.ivr.lines.websocket import header, parsed
from portero.replay.transcript import why

PAGE = Path(__file__).with_name("page")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


class _Start(BaseModel):
    purpose: Literal["enrol", "verify", "menu"]
    pin: str = ""


class TrialLine(BrowserLine):
    def __init__(
        self,
        address: str,
        rules: DialogueSettings,
        start: Callable[[Literal["enrol", "verify", "menu"], str], str],
        connection: Connection,
    ) -> None:
        self._hosts, self._start = (address, address.replace("127.0.0.1", "localhost")), start
        super().__init__([f"http://{host}" for host in self._hosts], rules, connection)

    def open(self, until: float) -> str:
        request = self._socket.request(until)
        host = header(request, "Host")
        if host not in self._hosts:  # another site's name, made to lead here
            raise Refused(f"open http://{self._hosts[0]}")
        if not header(request, "Upgrade"):
            self._socket.respond(_file(request.path.partition("?")[0], host))
            raise HungUp
        self._accept(request)
        wanted = parsed(_Start, self._socket.receive(until) or "")
        try:
            return self._start(wanted.purpose, wanted.pin)
        except BadInput as error:
            raise Refused(error) from None

    def show(self, output: Output) -> None:
        super().show(output)
        match output:
            case TaskDone(Verify(), Signal.GRANTED | Signal.DENIED as verdict, _, details):
                self._socket.send(
                    {
                        "type": "verdict",
                        "verdict": verdict,
                        "reason": why({"reason": details.get("reason")}),
                        "scores": why(details | {"reason": ""}),
                    }
                )


def _file(path: str, host: str) -> Response:
    files = {f"/{each.name}": each for each in PAGE.iterdir() if each.suffix in _TYPES}
    if (file := files.get("/index.html" if path == "/" else path)) is None:
        return Response(404, "Not Found", Headers({"Content-Length": "0", "Connection": "close"}))
    body = file.read_bytes()
    headers = {
        "Content-Type": f"{_TYPES[file.suffix]}; charset=utf-8",
        "Content-Length": str(len(body)),
        "Content-Security-Policy": (
            f"default-src 'self'; connect-src ws://{host}; frame-ancestors 'none'"
        ),
        "Cache-Control": "no-store",
        "Connection": "close",
    }
    return Response(200, "OK", Headers(headers), body)
