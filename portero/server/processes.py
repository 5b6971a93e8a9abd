"""The call processes: one for each core, forked once the models are loaded so as to share them.

The main process listens, and gives each call or answer to the process that has the fewest. It has
threads and an open store, so it cannot safely fork. A template, forked before those, does it.
"""

import gc
import logging
import os
import pickle
import resource
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from portero import ipc
from portero.codecs.audio import Seconds
from portero.config.settings import Settings
from portero.errors import PorteroError
from portero.server import jobs
from portero.server.call_process import HEARTBEAT, Count, Kind, be_template
from portero.server.call_runner import CallRunner
from portero.server.listeners import stream_kinds

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_STALLED: Seconds = 30
_BELOW_SIP = 6  # niceness: the workers' packets come before verdicts


@dataclass(eq=False)
class _Process:
    socket: socket.socket
    pid: int
    jobs: int = 0
    behind: int = 0
    heard_at: float = field(default_factory=time.monotonic)

    @property
    def is_silent(self) -> bool:
        return time.monotonic() > self.heard_at + 5 * HEARTBEAT


class CallProcesses:
    def __init__(
        self, number: int, make: Callable[[Count], CallRunner], count: Count, *, with_sip: bool
    ) -> None:
        """Call it before any thread is started or store opened. Each process calls `make`."""
        self._number, self._count = number, count
        self._processes: list[_Process] = []
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._template, theirs = socket.socketpair()
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)  # each call needs two
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        gc.freeze()  # or a collection would copy every shared page
        with theirs:
            if not (pid := os.fork()):
                self._template.close()
                be_template(theirs, make, _BELOW_SIP * with_sip)
        self._template_pid = pid

    def __len__(self) -> int:
        return len(self._processes)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            for sock in [self._fork() for _ in range(self._number)]:
                threading.Thread(target=self._keep, args=[self._ready(sock)], daemon=True).start()
            yield
        finally:
            self._stopping.set()
            for sock in [self._template, *(each.socket for each in self._processes)]:
                with suppress(OSError):
                    sock.shutdown(socket.SHUT_RDWR)
            os.waitpid(self._template_pid, 0)

    def run(self, job: Callable[Concatenate[CallRunner, P], T], *args: P.args, **_: P.kwargs) -> T:
        with self._lock:
            if not self._processes:
                raise jobs.ProcessLost
            process = min(self._processes, key=lambda each: (each.is_silent, each.jobs))
            process.jobs += 1
        try:
            return self._run_in(process, job, *args)
        finally:
            with self._lock:
                process.jobs -= 1

    def run_in_each(
        self, job: Callable[Concatenate[CallRunner, P], None], *args: P.args, **_: P.kwargs
    ) -> None:
        for process in list(self._processes):
            with suppress(jobs.ProcessLost):
                self._run_in(process, job, *args)

    def behind(self) -> int:
        return sum(each.behind for each in self._processes)

    def _run_in(self, process: _Process, job: Callable[..., T], *arguments: object) -> T:
        ours, theirs = socket.socketpair()
        with ours:
            with suppress(OSError):  # `call` will find that it has gone
                ipc.send(process.socket, Kind.JOB, b"", theirs)
            result: T = jobs.call(ours, job, *arguments)
            return result

    def _fork(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with suppress(OSError):  # `_ready` will find that the template has gone
            ipc.send(self._template, Kind.FORK, b"", theirs)
        return ours

    def _ready(self, sock: socket.socket) -> _Process:
        try:
            kind, said, _ = ipc.receive(sock)
        except OSError:
            kind, said = Kind.FAILED, b"a call process could not be started; restart Portero"
        if kind != Kind.READY:
            sock.close()
            raise PorteroError(said.decode())
        with self._lock:
            self._processes.append(process := _Process(sock, int(said)))
        return process

    def _keep(self, process: _Process) -> None:
        self._watch(process)
        pause = 0.2
        while not self._stopping.wait(pause):
            log.error("a call process stopped, and is being started again")
            try:
                self._watch(self._ready(self._fork()))
                pause = 0.2
            except PorteroError as error:
                log.error("%s", error)
                pause = 5

    def _watch(self, process: _Process) -> None:
        """Until it dies, or stalls and is killed."""
        process.socket.settimeout(_STALLED)
        try:
            while True:
                kind, payload, _ = ipc.receive(process.socket)
                process.heard_at = time.monotonic()
                if kind == Kind.TALLY:
                    self._count(pickle.loads(payload))
                else:
                    process.behind = int(payload)
        except TimeoutError:
            os.kill(process.pid, signal.SIGKILL)
        except OSError:
            pass
        with self._lock:
            self._processes.remove(process)
        process.socket.close()


class ThisProcess:
    """In place of `CallProcesses`, for a server inside a program that cannot be forked."""

    def __init__(self, runner: CallRunner) -> None:
        self._runner, self.behind = runner, runner.behind

    def __len__(self) -> int:
        return 1

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def run(self, job: Callable[Concatenate[CallRunner, P], T], *args: P.args, **_: P.kwargs) -> T:
        return job(self._runner, *args, **_)

    run_in_each = run


def processes_for(settings: Settings) -> int:
    """One for each core that the host or its container's quota gives, and no more than lines."""
    from joblib import cpu_count  # slow to import

    lines = settings.sip.lines * settings.lines.sip
    lines += sum(kind.settings.calls for kind in stream_kinds(settings))
    cores: int = cpu_count()
    return settings.server.processes or (cores if settings.http.listen else min(cores, lines))
