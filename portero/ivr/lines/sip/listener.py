"""Answers SIP calls: it starts the workers and Kamailio, and starts again any that stops."""

import base64
import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from pydantic import TypeAdapter

from portero.config.sip import SipSettings
from portero.errors import PorteroError, described
from portero.ivr.lines.sip.dialler import Dialler
from portero.ivr.lines.sip.inbound import Dial
from portero.ivr.lines.sip.invite import Invite
from portero.ivr.lines.sip.kamailio import Kamailio
from portero.ivr.lines.sip.layout import plan
from portero.ivr.lines.sip.process import WorkerProcess, launch

log = logging.getLogger(__name__)

_INVITE = TypeAdapter(Invite)

Answer: TypeAlias = Callable[[socket.socket, Invite, Dial], None]
"""Runs a call on a thread of its own, and closes its socket."""


class SipListener:
    def __init__(
        self,
        settings: SipSettings,
        apology: bytes,
        answer: Answer,
        has_room: Callable[[], bool] = lambda: True,
    ) -> None:
        """The `apology` is PCM, for callers whose server dies."""
        self._answer, self._has_room = answer, has_room
        self._draining, self._stopping = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._calls = set[threading.Thread]()
        self.workers: list[WorkerProcess] = []
        self.proxy: Kamailio | None = None

        layout = plan(settings, base64.b64encode(apology).decode())
        self._configs, self.dialler = layout.workers, Dialler(layout.bridges)
        if layout.proxy_port:
            ports = {config.port: config.lines for config in self._configs if config.lines}
            self.proxy = Kamailio(settings, layout.proxy_port, ports)

    @property
    def lines(self) -> int:
        return sum(worker.config.lines for worker in self.workers if worker.running)

    @property
    def calls(self) -> int:
        return len(self._calls)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            if self.proxy:
                self.proxy.start()
                threading.Thread(target=self._keep_proxy, args=[self.proxy], daemon=True).start()
            self.workers = launch(self._configs, self._ring)
            for index in range(len(self.workers)):
                self._thread(self._keep_worker, index)
            self._thread(self._control_admission)
            yield
        finally:
            self._stop()

    def drain(self) -> None:
        """Answer no more calls."""
        self._draining.set()

    def _stop(self) -> None:
        self._stopping.set()
        for worker in self.workers:
            worker.dismiss()
        for thread in [*self._threads, *self._calls]:
            thread.join(15)
        self.dialler.stop()
        if self.proxy:
            self.proxy.stop()

    def _ring(self, sock: socket.socket, invite: bytes) -> None:
        def run() -> None:
            try:
                with sock:
                    self._answer(sock, _INVITE.validate_json(invite), self.dialler.dial)
            except Exception as error:
                log.error("call failed: %s", described(error))
            self._calls.remove(thread)

        self._calls.add(thread := threading.Thread(target=run, daemon=True))
        thread.start()

    def _control_admission(self) -> None:
        """While calls are falling behind, or once it is draining, a host answers busy."""
        was_open, told = True, 0.0
        while not self._stopping.wait(0.1):
            is_open, now = self._has_room() and not self._draining.is_set(), time.monotonic()
            if is_open != was_open or now > told + 1:  # it may have been started again
                was_open, told = is_open, now
                for entry in [self.proxy] if self.proxy else self.workers:
                    entry.take_calls(is_open)

    def _keep_worker(self, index: int) -> None:
        self.workers[index].wait()
        while self._restart_until_up("a SIP worker", lambda: self._restart(index)):
            if self._stopping.is_set():
                self.workers[index].dismiss()
            self.workers[index].wait()

    def _restart(self, index: int) -> None:
        config = replace(self._configs[index], suspect=self.workers[index].last_message)
        [self.workers[index]] = launch([config], self._ring)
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
