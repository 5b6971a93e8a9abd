"""portero serve"""

import gc
import json
import logging
import signal
import sys
import threading
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

log = logging.getLogger(__name__)


class _Lines(logging.Formatter):
    """JSON for a collector, or plain text for a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "call": getattr(record, "call", None),
            "message": record.getMessage(),
            "details": getattr(record, "details", None),
        }
        entry = {key: value for key, value in entry.items() if value}
        return "  ".join(map(str, entry.values())) if sys.stderr.isatty() else json.dumps(entry)


def serve(
    sip: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="127.0.0.1:5060 if left out.")
    ] = None,
    lines: Annotated[int | None, typer.Option(help="SIP calls at once; 4 if left out.")] = None,
    no_sip: Annotated[
        bool, typer.Option("--no-sip", help="Serve only HTTP and the other lines.")
    ] = False,
    log_level: Annotated[Literal["debug", "info", "warning"], typer.Option()] = "info",
) -> None:
    """Answer calls and the HTTP API, until SIGTERM or Ctrl-C.

    Example: portero serve --sip 127.0.0.1:5070
    """
    from portero.config.sources import load
    from portero.engines import cores
    from portero.server.server import Server

    logging.getLogger().handlers[0].setFormatter(_Lines())
    logging.getLogger("portero").setLevel(log_level.upper())
    settings = load(sip__listen=sip, sip__lines=lines, lines__sip=False if no_sip else None)
    cores.keep_to_one()
    server = Server(settings, fork=sys.platform == "linux")  # macOS's libraries forbid it

    stopping, impatient = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: (impatient if stopping.is_set() else stopping).set())
    with server.running():
        gc.freeze()  # or each full collection would stop every call to walk the loaded modules
        verifiers = " and ".join(server.media.engines.verifier.names)
        log.info("ready: %s; verifiers: %s; call processes: %d", server, verifiers, server.cores)
        while not stopping.wait(0.5):
            pass
        log.info(
            "stopping, with %d calls to finish; signal again to cut them short", server.calls()
        )
        server.drain(impatient)
