"""Outgoing calls: for bridging a caller to a service, and for the demo, scripts and benchmarks."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self

from portero.ivr.lines.sip.process import WorkerProcess, installed_build, nth
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import WorkerConfig


class Dialler:
    """Starts workers as lines are needed, and again when they have died."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._lock = threading.Lock()
        self._taken = set[SipLine]()
        self.workers: list[WorkerProcess] = []
        # A process has the priority of the thread that starts it, and a call's thread has a low
        # one. So they are started by a thread that is made here.
        self._starter = ThreadPoolExecutor(1)
        self._starter.submit(lambda: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        self._starter.shutdown()
        for worker in self.workers:
            worker.stop()

    @contextmanager
    def line(self) -> Iterator[SipLine]:
        """A free line, hung up afterwards."""
        with self._lock:
            self._taken.add(line := self._free_line())
        try:
            yield line
        finally:
            line.hang_up()
            self._taken.remove(line)

    def _free_line(self) -> SipLine:
        for index, worker in enumerate(self.workers):
            if not worker.running:
                self.workers[index] = self._starter.submit(self._start, index).result()
            if free := [line for line in self.workers[index].lines if line not in self._taken]:
                return free[0]
        self.workers.append(self._starter.submit(self._start, len(self.workers)).result())
        return self.workers[-1].lines[0]

    def _start(self, index: int) -> WorkerProcess:
        lines = installed_build().calls - 1  # a call that is still clearing holds a place
        worker = WorkerProcess(nth(self._config, index), lines)
        worker.start()
        return worker
