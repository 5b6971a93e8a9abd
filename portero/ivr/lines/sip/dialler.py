"""Outgoing calls: for bridging a caller to a service, and for the demo and scripts."""

import json
import socket
import threading
from dataclasses import replace
from typing import Self
from urllib.parse import quote

from portero.ivr.lines.sip.process import WorkerProcess, installed_build, launch, nth
from portero.ivr.lines.sip.worker_config import WorkerConfig


class Dialler:
    """Starts workers as lines are needed, and again when they have died."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config, self._lock = config, threading.Lock()
        self.workers: dict[int, WorkerProcess] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        for worker in list(self.workers.values()):
            worker.stop()

    def dial(self, target: str, caller: str, headers: dict[str, str]) -> socket.socket:
        """Returns the call's socket at once, for a `SipLine`."""
        caller = quote(caller or "anonymous", "+")
        command = json.dumps({"target": target, "caller": caller, "headers": headers})
        with self._lock:
            return self._free_worker().dial(command)

    def _free_worker(self) -> WorkerProcess:
        index = 0
        while (worker := self.workers.get(index)) and worker.running:
            if worker.dialled < worker.config.lines:
                return worker
            index += 1
        lines = installed_build().calls - 1  # a call that is still clearing holds a place
        [self.workers[index]] = launch([replace(nth(self._config, index), lines=lines)])
        return self.workers[index]
