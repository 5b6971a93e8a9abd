"""Outgoing calls: for bridging a caller to a service, and for the demo, scripts and benchmarks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from portero.ivr.lines.sip.process import WorkerProcess
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import WorkerConfig


class Dialler:
    """Starts workers as lines are needed."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._lock = threading.Lock()
        self.workers: list[WorkerProcess] = []
        self._free: list[SipLine] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.stop()

    @contextmanager
    def line(self) -> Iterator[SipLine]:
        """A free line, hung up afterwards."""
        with self._lock:
            if not self._free:
                self.workers.append(worker := WorkerProcess(self._config.nth(len(self.workers))))
                worker.start()
                self._free += worker.lines[:-1]  # a call that is still clearing holds a place
            line = self._free.pop(0)
        try:
            yield line
        finally:
            line.hang_up()
            if not line.closed:
                self._free.append(line)
