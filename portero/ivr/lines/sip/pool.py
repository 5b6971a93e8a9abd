"""The processes that answer calls, started, watched and restarted."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from portero.config.fields import split_address
from portero.config.sip import SipSettings
from portero.errors import PorteroError
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.lines.sip.capacity import Capacity
from portero.ivr.lines.sip.kamailio import Kamailio
from portero.ivr.lines.sip.process import WorkerProcess
from portero.ivr.lines.sip.sip_line import SipLine
from portero.ivr.lines.sip.worker_config import LINES, WorkerConfig

log = logging.getLogger(__name__)

_NICENESS = 6


def media_config(settings: SipSettings) -> WorkerConfig:
    host = split_address(settings.listen)[0]
    public = str(settings.public_address or host)
    return WorkerConfig(host, 0, public, host, public, settings.rtp_port, srtp=settings.srtp)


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
        self._workers: dict[int, WorkerProcess] = {}
        self._threads: list[threading.Thread] = []
        self.proxy: Kamailio | None = None

        allow = [str(network) for network in settings.allow] or ["127.0.0.0/8"]
        base = replace(media_config(settings), apology=apology)
        port = split_address(settings.listen)[1]
        self._lines = [min(LINES, left) for left in range(settings.lines, 0, -LINES)]
        self._configs = [replace(base, port=port, allow=allow)]
        proxy = ""
        if len(self._lines) > 1 or settings.tls:
            inner, *ports = free_ports(len(self._lines) + 1)
            self.proxy = Kamailio(
                settings, allow, inner, dict(zip(ports, self._lines, strict=True))
            )
            proxy = f"sip:127.0.0.1:{inner};lr"
            base = replace(base, host="127.0.0.1", public_host="127.0.0.1", allow=["127.0.0.1"])
            self._configs = [replace(base.nth(n), port=port) for n, port in enumerate(ports)]
        if given := settings.registration:
            registration = given.model_dump() | {"password": given.password.get_secret_value()}
            if proxy:  # with Kamailio's contact, a worker's own calls would never get their ACK
                contact = f"<{given.uri.partition('@')[0]}@{base.public_media_host}:{port}>"
                registration |= {"proxy": proxy, "contact": contact}
                self._configs.append(replace(base, allow=()))
                self._lines.append(1)
            self._configs[-1] = replace(self._configs[-1], registration=registration)

    @property
    def lines(self) -> list[SipLine]:
        workers = [each for n, each in list(self._workers.items()) if self._configs[n].allow]
        return [line for worker in workers for line in worker.lines if not line.closed]

    @property
    def takes_calls(self) -> bool:
        return not self._draining.is_set() and self._capacity.has_room

    def start(self) -> None:
        if self.proxy:
            self.proxy.start()
            self._thread(self._keep_proxy, self.proxy)
        for index, config in enumerate(self._configs):  # all at once, since each takes a while
            self._workers[index] = WorkerProcess(config, self._lines[index])
        for index, worker in self._workers.items():
            worker.start()
            self._thread(self._keep_worker, index)
        self._thread(self._control_admission)

    def drain(self) -> None:
        """Answer no more calls."""
        self._draining.set()

    def stop(self) -> None:
        self._stopping.set()
        for line in (line for worker in self._workers.values() for line in worker.lines):
            line.close()
        for worker in self._workers.values():
            worker.stop()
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
                for front in [self.proxy] if self.proxy else list(self._workers.values()):
                    front.take_calls(was_open)

    def _keep_worker(self, index: int) -> None:
        while True:
            calls = [
                threading.Thread(target=self._answer, args=[line], daemon=True)
                for line in self._workers[index].lines
            ]
            for thread in calls:
                thread.start()
            self._workers[index].wait()
            for thread in calls:
                thread.join()
            if not self._again("a SIP worker", lambda: self._restart(index)):
                return

    def _answer(self, line: SipLine) -> None:
        if sys.platform == "linux":  # where it is the thread's own: packets come before verdicts
            os.nice(_NICENESS)
        self._serve(line)

    def _restart(self, index: int) -> None:
        self._workers[index] = WorkerProcess(self._configs[index], self._lines[index])
        self._workers[index].start()
        if self.proxy:
            self.proxy.forget_calls()

    def _keep_proxy(self, proxy: Kamailio) -> None:
        proxy.wait()
        while self._again("Kamailio", proxy.start):
            proxy.wait()

    def _again(self, name: str, start: Callable[[], None]) -> bool:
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
