"""A worker, as its owner sees it."""

import dataclasses
import importlib.util
import json
import logging
import os
import selectors
import subprocess
import sys
import threading
from multiprocessing import Pipe

from portero.errors import PorteroError
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import ACCEPT, LINES, REFUSE, WorkerConfig

log = logging.getLogger(__name__)

NO_PJSUA2 = (
    "SIP needs pjsua2, which has wheels only for Python 3.11 and 3.12, and none for Linux on ARM."
    " Install Portero with one of those, or build pjproject's Python binding into this"
    " environment (docs/deployment.md)"
)
_STALLED = 15  # seconds without a word


def has_pjsua2() -> bool:
    return importlib.util.find_spec("pjsua2") is not None


class WorkerProcess:
    def __init__(self, config: WorkerConfig, lines: int = LINES) -> None:
        if not has_pjsua2():
            raise PorteroError(NO_PJSUA2)
        pipes = [Pipe() for _ in range(lines)]
        descriptors = [theirs.fileno() for _, theirs in pipes]
        self._config = dataclasses.replace(config, connections=descriptors)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "portero.ivr.lines.sip.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=descriptors,
            env={key: value for key, value in os.environ.items() if not key.startswith("PORTERO_")},
        )
        self._ready = False
        self.lines = [SipLine(ours) for ours, _ in pipes]
        for _, theirs in pipes:
            theirs.close()

    def start(self) -> None:
        """Give it its orders, and wait until it is ready."""
        assert self._process.stdin
        with self._process.stdin as config:
            config.write(json.dumps(dataclasses.asdict(self._config)).encode())
        if (news := self._news()).startswith("registration"):
            log.info("%s", news)
        elif news != "alive":
            self._process.kill()
            self.stop()
            place = f"{self._config.host}:{self._config.port}"
            raise PorteroError(f"SIP could not start on {place}: {news.removeprefix('failed: ')}")
        self._ready = True
        threading.Thread(target=self._watch, daemon=True).start()

    def take_calls(self, wanted: bool) -> None:
        if self._ready:  # until then, the signal would kill it
            self._process.send_signal(ACCEPT if wanted else REFUSE)

    def stop(self) -> None:
        for line in self.lines:
            line.close()
        if self._process.stdin:
            self._process.stdin.close()
        self.wait()

    def wait(self) -> None:
        self._process.wait()

    def _watch(self) -> None:
        while news := self._news():
            if news != "alive":
                log.info("%s", news)
        self._process.kill()

    def _news(self) -> str:
        """Empty if it has died or stalled."""
        reports = self._process.stdout
        assert reports
        with selectors.PollSelector() as selector:
            selector.register(reports, selectors.EVENT_READ)
            ready = selector.select(_STALLED)
        said = os.read(reports.fileno(), 4096).decode(errors="replace") if ready else ""
        return min(said.splitlines(), key="alive".__eq__, default="")
