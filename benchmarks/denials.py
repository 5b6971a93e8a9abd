"""Whether the time of a reply tells a caller why they will be denied.

python -m benchmarks.denials [ROUNDS]

A real server takes AudioSocket calls on loopback, one at a time, in synthetic voices. Each figure
is from the end of an answer to the first sound of the reply. The cases take turns, so they share
any noise. In each round the caller is the same, down to the audio of the PIN, and only the
account differs.
"""

import itertools
import json
import os
import select
import socket
import statistics
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.back_office import Served
from portero.accounts.account import Account, Secret
from portero.accounts.call_accounts import FINGERPRINTS
from portero.codecs.audio import FRAME, FRAME_TIME, Audio, frames, silence, to_pcm
from portero.config.fields import split_address
from portero.engines.freshness import Fingerprinter
from portero.ivr.lines.audiosocket import HEADER, Kind, message
from portero.ivr.lines.listener import free_address
from portero.simulation.audio import AudioRunner
from portero.simulation.script import Script
from portero.simulation.voices import Splicer

_PIN, _VOICE = "402871", "alto"
_SITE = Script.model_validate(
    {
        "accounts": [{"number": "1", "pin": _PIN}, {"number": "2", "pin": _PIN, "voice": "bass"}],
        "calls": [{"steps": ["hang up"], "outcome": "incomplete"}],
    }
)
_SILENT = silence(FRAME_TIME)
_PACED, _PROMPT_OVER = 30, 40  # frames


class Caller:
    """Hurries through a call, except from just before the end of each answer until the reply."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def wait_for_prompt_to_end(self) -> None:
        quiet = None
        while quiet != _PROMPT_OVER:
            self._send(_SILENT)
            if any(list(self._heard(time.perf_counter() + 1, most=1))):
                quiet = 0
            elif quiet is not None:
                quiet += 1

    def reply_delay(self, speech: Audio) -> float:
        """Says it, and returns the milliseconds until the reply."""
        said = frames(np.pad(speech, (0, FRAME)))
        for frame in said[:-_PACED]:
            self._send(frame)
            list(self._heard(time.perf_counter() + 1, most=1))
        due = time.perf_counter()
        end = due + _PACED * FRAME_TIME
        for frame in itertools.chain(said[-_PACED:], itertools.repeat(_SILENT, 500)):
            self._send(frame)
            if any(self._heard(due := due + FRAME_TIME)):
                return 1000 * (time.perf_counter() - end)
        raise TimeoutError("no reply came")

    def _send(self, frame: Audio) -> None:
        self._connection.sendall(message(Kind.AUDIO, to_pcm(frame)))

    def _heard(self, until: float, most: int = 1000) -> Iterator[bool]:
        """For each frame that comes by then, whether it has sound in it."""
        for _ in range(most):
            if not select.select([self._connection], [], [], max(until - time.perf_counter(), 0))[
                0
            ]:
                return
            _, size = HEADER.unpack(self._connection.recv(HEADER.size, socket.MSG_WAITALL))
            yield any(self._connection.recv(size, socket.MSG_WAITALL))


def delays(site: Served, address: str, number: str, say: Splicer) -> Iterator[float]:
    """After the PIN, and after each of the two strings of digits."""
    request = {"purpose": "verify", "account": number, "language": "en"}
    talk = site.ask("/conversations", json.dumps(request).encode())["id"]
    with socket.create_connection(split_address(address)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection.sendall(message(Kind.UUID, uuid.UUID(talk).bytes))
        caller = Caller(connection)
        for _ in range(3):
            caller.wait_for_prompt_to_end()
            digits = site.ask(f"/conversations/{talk}")["ask"]["digits"]
            yield caller.reply_delay(say(digits or _PIN, _VOICE))


def cases(runner: AudioRunner) -> dict[str, Account | None]:
    """By the reason for the denial. Each account has a full history of fingerprints."""
    earlier = (runner.splicer(_PIN, _VOICE) for _ in range(FINGERPRINTS))
    history = tuple(Fingerprinter(audio).fingerprint() for audio in earlier)

    def account(number: str, pin: str = _PIN, *, suspended: bool = False) -> Account:
        stored = runner.repository.existing(number)
        assert stored.enrolment
        enrolment = stored.enrolment.but(fingerprints=history, pin=Secret.of(pin))
        return stored.but(open=True, enrolment=enrolment, suspended=suspended)

    return {
        "no account": None,
        "wrong voice": account("2"),
        "wrong PIN": account("1", "593016"),
        "suspended": account("1", suspended=True),
    }


def main(rounds: int = 20) -> None:
    took = defaultdict(list)
    with ExitStack() as stack:
        runner = stack.enter_context(AudioRunner(_SITE, Path("bench")))
        home, address = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_address()
        site = Served(stack, home, None, f'[lines.audiosocket]\nlisten = "{address}"\n')
        turns = itertools.product(range(1, rounds + 1), cases(runner).items())
        for number, (seed, (name, account)) in enumerate(turns, 1000):
            site.repository.copy_in([account.but(number=str(number))] if account else [])
            say = Splicer(runner.language, Path(), seed)
            took[name].append(list(delays(site, address, str(number), say)))
    print("| Median and quartiles, ms | After the PIN | After five digits | Before the denial |")
    for name, calls in took.items():
        quartiles = (statistics.quantiles(each) for each in zip(*calls, strict=True))
        print("|", name, *(f"| {b:.0f} ({a:.0f} to {c:.0f})" for a, b, c in quartiles), "|")
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
