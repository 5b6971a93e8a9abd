"""Inside a call process, and inside the template from which they are forked."""

import os
import pickle
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from enum import IntEnum, auto
from typing import NoReturn, TypeAlias

from portero import ipc
from portero.codecs.audio import Seconds
from portero.errors import described
from portero.server import jobs
from portero.server.call_runner import CallRunner
from portero.server.metrics import Tally

HEARTBEAT: Seconds = 0.2

Count: TypeAlias = Callable[[Tally], None]


class Kind(IntEnum):
    FORK = auto()
    JOB = auto()
    READY = auto()
    FAILED = auto()
    BEHIND = auto()
    TALLY = auto()


def be_template(
    main: socket.socket, make: Callable[[Count], CallRunner], niceness: int
) -> NoReturn:
    """It stays until the main process and all of its own have gone."""
    try:
        for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD):
            signal.signal(ignored, signal.SIG_IGN)  # the main process decides when calls end
        os.nice(niceness)
        with suppress(OSError):
            while True:
                with ipc.receive(main).sockets[0] as sock:
                    if not os.fork():
                        main.close()
                        _run_jobs(sock, make)
        os.wait()  # with SIGCHLD ignored, for all of them
    finally:
        os._exit(0)


def _run_jobs(main: socket.socket, make: Callable[[Count], CallRunner]) -> NoReturn:
    lock = threading.Lock()

    def tell(kind: Kind, payload: bytes) -> None:
        with lock, suppress(OSError):  # the next read will find that the main process has gone
            ipc.send(main, kind, payload)

    def beat() -> None:
        while True:
            tell(Kind.BEHIND, b"%d" % runner.behind())
            time.sleep(HEARTBEAT)

    def carry_out(sock: socket.socket) -> None:
        with sock, suppress(OSError):
            jobs.carry_out(sock, runner)

    try:
        runner = make(lambda tally: tell(Kind.TALLY, pickle.dumps(tally)))
        tell(Kind.READY, b"%d" % os.getpid())
        threading.Thread(target=beat, daemon=True).start()
        while True:
            threading.Thread(target=carry_out, args=ipc.receive(main).sockets, daemon=True).start()
    except Exception as error:
        tell(Kind.FAILED, described(error).encode())
    finally:
        os._exit(0)
