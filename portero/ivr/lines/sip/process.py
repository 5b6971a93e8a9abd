"""A worker process, as the server starts and watches it."""

import dataclasses
import functools
import importlib.util
import json
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeAlias

from portero import ipc
from portero.errors import PorteroError
from portero.ivr.lines.sip.wire import Kind
from portero.ivr.lines.sip.worker_config import RTP_PORTS_A_CALL, WorkerConfig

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

OnRing: TypeAlias = Callable[[socket.socket, bytes], None]
"""Is given an incoming call's socket and its `Invite` as JSON, and must not wait."""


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
    [worker] = launch([WorkerConfig()])
    worker.stop()
    return worker.build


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
    def __init__(self, sock: socket.socket, config: WorkerConfig, on_ring: OnRing) -> None:
        """Waits until it is ready."""
        self._socket, self._on_ring, self._lock = sock, on_ring, threading.Lock()
        self.config, self.dialled = config, 0
        """How many of the calls that it was told to make are still on."""
        self.last_message = ""
        """The checksum of the SIP message that it may still be reading."""
        sock.settimeout(_STALLED)
        self._send(Kind.CONFIG, json.dumps(dataclasses.asdict(config)))
        try:
            self.pid = int(ipc.receive(sock).payload)
            kind, said, _ = ipc.receive(sock)
        except OSError:
            kind, said = Kind.LOG, b"the worker stopped"
        if kind != Kind.READY:
            raise PorteroError(
                f"SIP could not start on {config.host}:{config.port}: {said.decode()}"
            )
        self.build = Build(**json.loads(said))
        self._watcher = threading.Thread(target=log_lines, args=[self._reports()], daemon=True)
        self._watcher.start()

    @property
    def running(self) -> bool:
        return self._watcher.is_alive()

    def take_calls(self, wanted: bool) -> None:
        self._send(Kind.ACCEPT if wanted else Kind.REFUSE)

    def dial(self, command: str) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock:
            self.dialled += 1
        self._send(Kind.DIAL, command, theirs)
        return ours

    def dismiss(self) -> None:
        """It apologises to its callers, and exits."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def stop(self) -> None:
        self.dismiss()
        self.wait()

    def wait(self) -> None:
        self._watcher.join()

    def _send(self, kind: Kind, text: str = "", *sockets: socket.socket) -> None:
        with self._lock, suppress(OSError):  # the watcher will find that it has gone
            ipc.send(self._socket, kind, text.encode(), *sockets)

    def _reports(self) -> Iterator[str]:
        """The lines for the log. They end when it dies or stalls."""
        with self._socket, suppress(ConnectionError):
            try:
                while True:
                    match ipc.receive(self._socket):
                        case Kind.LOG, text, _:
                            yield text.decode(errors="replace")
                        case Kind.READING, checksum, _:
                            self.last_message = checksum.decode(errors="replace")
                        case Kind.RING, invite, [sock]:
                            self._on_ring(sock, invite)
                        case Kind.FREE, _, _:
                            with self._lock:
                                self.dialled = max(self.dialled - 1, 0)
            except TimeoutError:
                self._kill()

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


def launch(
    configs: list[WorkerConfig], on_ring: OnRing = lambda sock, _: sock.close()
) -> list[WorkerProcess]:
    """Workers that are launched together share their memory."""
    if not has_pjsua2():
        raise PorteroError(NO_PJSUA2)
    ours, theirs = zip(*(socket.socketpair() for _ in configs), strict=True)
    descriptors = [each.fileno() for each in theirs]
    parent = subprocess.Popen(
        [sys.executable, "-P", "-m", "portero.ivr.lines.sip.worker", *map(str, descriptors)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,  # pjsua2 prints before it can be told not to
        pass_fds=descriptors,
        env=environment(),
    )
    threading.Thread(target=parent.wait, daemon=True).start()
    for each in theirs:
        each.close()
    try:
        return [WorkerProcess(*each, on_ring) for each in zip(ours, configs, strict=True)]
    except PorteroError:
        for each in ours:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        raise


def log_lines(lines: Iterator[str]) -> None:
    second = count = 0
    for line in lines:
        if (now := int(time.monotonic())) != second:
            second, count = now, 0
        if (count := count + 1) <= _MOST_LOGGED:
            log.info("%s", line[:200])
