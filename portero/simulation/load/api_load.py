"""Many clients at once, each making one verification after another through the HTTP API."""

import functools
import io
import itertools
import threading
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import soundfile

from portero.codecs.audio import RATE, Audio, Seconds, silence
from portero.errors import PorteroError
from portero.simulation.load.generator import PIN, RIGHT
from portero.simulation.load.temporary_site import TemporaryServer
from portero.simulation.voices import Splicer

ACCOUNTS = 500
_PAUSE = silence(0.15)


class ApiLoad:
    def __init__(self, splicer: Splicer, server: TemporaryServer) -> None:
        self._splicer, self._server, self._lock = splicer, server, threading.Lock()
        self._turns, self._take = itertools.count(), functools.cache(self._new_take)
        self.outcomes = Counter[str]()
        self.delays: list[Seconds] = []

    def keep_asking(self, stop: float) -> None:
        """The accounts take turns. One in ten is called by an impostor with the PIN."""
        with closing(self._server.connect()) as connection:
            while time.monotonic() < stop:
                lap, index = divmod(next(self._turns), ACCOUNTS)
                is_owner = (index + lap) % 10 > 0
                try:
                    outcome = self._verify(connection, 1000 + index, lap, is_owner)
                except (PorteroError, OSError) as error:
                    outcome = f"not answered: {error}"
                    connection.close()  # the next request opens it again
                with self._lock:
                    self.outcomes[outcome] += 1

    def _verify(self, connection: HTTPConnection, account: int, lap: int, is_owner: bool) -> str:
        post = functools.partial(self._server.post, connection)
        talk = post("/conversations", {"purpose": "verify", "account": str(account)})
        for answer in itertools.count():
            if not (ask := talk["ask"]):
                break
            voice = "alto" if is_owner else "soprano"
            takes = [self._take(digit, voice, lap, answer) for digit in ask["digits"] or PIN]
            soundfile.write(file := io.BytesIO(), np.concatenate(takes), RATE, format="WAV")
            start = time.monotonic()
            talk = post(f"/conversations/{talk['id']}/audio", file.getvalue())
            self.delays.append(time.monotonic() - start)
        wanted = "granted" if is_owner else "denied"
        return RIGHT if talk["outcome"] == wanted else f"wrongly {talk['outcome']}"

    def _new_take(self, digit: str, voice: str, _lap: int, _answer: int) -> Audio:
        """Accounts share takes, which spares the clients' cores. None hears one twice."""
        with self._lock:
            return np.concatenate([self._splicer(digit, voice), _PAUSE])
