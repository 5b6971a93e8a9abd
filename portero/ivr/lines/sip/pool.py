"""The processes that answer calls, started, watched and restarted."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from portero.config.sip import SipSettings
from portero.errors import PorteroError
from portero.ivr.lines.sip.capacity import Capacity
from portero.ivr.lines.sip.dialler import Dialler
from portero.ivr.lines.sip.kamailio import Kamailio
from portero.ivr.lines.sip.layout import plan
from portero.ivr.lines.sip.process import WorkerProcess
from portero.ivr.lines.sip.sip_line import SipLine

log = logging.getLogger(__name__)

_NICENESS = 6


class WorkerPool:
    def __init__(
        self,
        settings: SipSettings,
        apology: str,
        capacity: Capacity,
        serve: Callable[[SipLine], None],
    ) -> None:
        """`serve` is given a thread for each line."""
        self._serve = serve
        self._draining, self._stopping = threading.Event(), threading.Event()
        self._capacity = capacity
        self.workers: dict[int, WorkerProcess] = {}
        self._threads: list[threading.Thread] = []
        self.proxy: Kamailio | None = None

        layout = plan(settings, apology)
        self._configs, self._lines = layout.workers, layout.lines
        self.dialler = Dialler(layout.bridges)
        if layout.proxy_port:
            answering = zip(self._configs, self._lines, strict=True)
            ports = {config.port: lines for config, lines in answering if config.allow}
            self.proxy = Kamailio(settings, layout.proxy_port, ports)

    @property
    def lines(self) -> list[SipLine]:
        workers = [each for n, each in list(self.workers.items()) if self._configs[n].allow]
        return [line for worker in workers for line in worker.lines if not line.closed]

    @property
    def takes_calls(self) -> bool:
        return not self._draining.is_set() and self._capacity.has_room

    def start(self) -> None:
        if self.proxy:
            self.proxy.start()
            self._thread(self._keep_proxy, self.proxy)
        for index, config in enumerate(self._configs):  # all at once, since each takes a while
            self.workers[index] = WorkerProcess(config, self._lines[index])
        for index, worker in self.workers.items():
            worker.start()
            self._thread(self._keep_worker, index)
        self._thread(self._control_admission)

    def drain(self) -> None:
        """Answer no more calls."""
        self._draining.set()

    def stop(self) -> None:
        self._stopping.set()
        for line in (line for worker in self.workers.values() for line in worker.lines):
            line.close()
        for worker in self.workers.values():
            worker.stop()
        self.dialler.stop()
        if self.proxy:
            self.proxy.stop()
        for thread in self._threads:
            thread.join(15)

    def _control_admission(self) -> None:
        """Past its capacity, or once it is draining, a host answers busy."""
        was_open, told = True, 0.0
        while not self._stopping.wait(0.1):
            calls, now = [line for line in self.lines if line.busy], time.monotonic()
            begun = [line.begun for line in calls if line.begun]
            self._capacity.note([line.unread for line in calls], begun, now)
            if self.takes_calls != was_open or now > told + 1:  # it may have been started again
                was_open, told = self.takes_calls, now
                for entry in [self.proxy] if self.proxy else list(self.workers.values()):
                    entry.take_calls(was_open)

    def _keep_worker(self, index: int) -> None:
        while True:
            calls = [
                threading.Thread(target=self._answer, args=[line], daemon=True)
                for line in self.workers[index].lines
            ]
            for thread in calls:
                thread.start()
            self.workers[index].wait()
            for thread in calls:
                thread.join()
            if not self._restart_until_up("a SIP worker", lambda: self._restart(index)):
                return

    def _answer(self, line: SipLine) -> None:
        if sys.platform == "linux":  # where only this thread is niced: packets come before verdicts
            os.nice(_NICENESS)
        self._serve(line)

    def _restart(self, index: int) -> None:
        config = replace(self._configs[index], suspect=self.workers[index].last_message)
        self.workers[index] = WorkerProcess(config, self._lines[index])
        self.workers[index].start()
        if self.proxy:
            self.proxy.forget_calls()

    def _keep_proxy(self, proxy: Kamailio) -> None:
        proxy.wait()
        while self._restart_until_up("Kamailio", proxy.start):
            proxy.wait()

    def _restart_until_up(self, name: str, start: Callable[[], None]) -> bool:
        while not self._stopping.wait(0.5):
            log.error("%s stopped, and is being started again", name)
            try:
                start()
            except PorteroError as error:
                log.error("%s", error)
            else:
                return True
        return False

    def _thread(self, target: Callable[..., None], *arguments: object) -> None:
        self._threads.append(threading.Thread(target=target, args=arguments, daemon=True))
        self._threads[-1].start()
