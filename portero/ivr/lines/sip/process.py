"""A worker process, as the server starts and watches it."""

import dataclasses
import functools
import importlib.util
import json
import logging
import os
import re
import selectors
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from multiprocessing import Pipe

from portero.errors import PorteroError
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import ACCEPT, MARK, REFUSE, RTP_PORTS_A_CALL, WorkerConfig

log = logging.getLogger(__name__)

NO_PJSUA2 = (
    "SIP needs pjsua2, which has wheels only for Python 3.11 and 3.12, and none for Linux on ARM."
    " Install Portero with one of those, or build pjproject's Python binding into this"
    " environment (docs/sip.md)"
)
_STALLED = 15  # seconds without a heartbeat
_MOST_LOGGED = 20  # lines a second, so that a flood of bad calls cannot fill the log
# What a program needs to find its code. Any other variable could be a secret.
_INHERITED = re.compile("HOME|LANG|PATH|(DY)?LD_LIBRARY_PATH|PYTHON(HOME|PATH|USERBASE)")


@dataclasses.dataclass(frozen=True)
class Build:
    """The pjsua2 that is installed."""

    version: str
    calls: int
    """In one process."""
    codecs: list[str]
    confined: bool
    """Whether Landlock keeps its workers from opening files."""


def has_pjsua2() -> bool:
    return importlib.util.find_spec("pjsua2") is not None


@functools.cache
def installed_build() -> Build:
    """A worker is asked, so that this process never loads pjsua2."""
    worker = WorkerProcess(WorkerConfig(), lines=0)
    build = worker.start()
    worker.kill()
    return build


def nth(config: WorkerConfig, worker: int) -> WorkerConfig:
    """With the media ports that follow those of so many other workers."""
    ports = RTP_PORTS_A_CALL * installed_build().calls // 2 * 2  # RTP takes the even ones
    return dataclasses.replace(
        config, rtp_port=config.rtp_port and config.rtp_port + ports * worker
    )


def environment() -> dict[str, str]:
    """For a process that faces the network."""
    return {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}


class WorkerProcess:
    def __init__(self, config: WorkerConfig, lines: int) -> None:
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
            env=environment(),
        )
        self.pid, self._ready = self._process.pid, False
        self.last_message = ""
        """The mark of the SIP message that it may still be reading."""
        self.lines = [SipLine(ours) for ours, _ in pipes]
        for _, theirs in pipes:
            theirs.close()

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def start(self) -> Build:
        """Send its configuration, and wait until it is ready."""
        assert self._process.stdin
        with self._process.stdin as config:
            config.write(json.dumps(dataclasses.asdict(self._config)).encode())
        reports = self._reports()
        if not (first := next(reports, "the worker stopped")).startswith("{"):
            self.kill()
            place = f"{self._config.host}:{self._config.port}"
            raise PorteroError(f"SIP could not start on {place}: {first}")
        self._ready = True
        threading.Thread(target=self._watch, args=[reports], daemon=True).start()
        return Build(**json.loads(first))

    def take_calls(self, wanted: bool) -> None:
        if self._ready:  # until then, the signal would kill it
            self._process.send_signal(ACCEPT if wanted else REFUSE)

    def stop(self) -> None:
        for line in self.lines:
            line.close()
        if self._process.stdin:
            self._process.stdin.close()
        self.wait()

    def kill(self) -> None:
        self._process.kill()
        self.stop()

    def wait(self) -> None:
        self._process.wait()

    def _watch(self, reports: Iterator[str]) -> None:
        log_lines(reports)
        self._process.kill()

    def _reports(self) -> Iterator[str]:
        """They end when it dies or stalls."""
        assert self._process.stdout
        with self._process.stdout as pipe, selectors.PollSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while selector.select(_STALLED) and (written := os.read(pipe.fileno(), 65_536)):
                for line in written.decode(errors="replace").splitlines():
                    if line.startswith(MARK) or not line:  # a heartbeat clears it
                        self.last_message = line
                    else:
                        yield line


def log_lines(lines: Iterator[str]) -> None:
    second = count = 0
    for line in lines:
        if (now := int(time.monotonic())) != second:
            second, count = now, 0
        if (count := count + 1) <= _MOST_LOGGED:
            log.info("%s", line[:200])
