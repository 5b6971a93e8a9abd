"""A real `portero serve` on loopback, with accounts made for the purpose."""

import http.client
import itertools
import json
import os
import secrets
import subprocess
import sys
import threading
import tomllib
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from portero.accounts.account import Account
from portero.accounts.call_accounts import FINGERPRINTS
from portero.accounts.keys import Keyring
from portero.accounts.repository import AccountRepository
from portero.accounts.sqlite import SqliteStore
from portero.accounts.vault import Vault
from portero.auth import cohort
from portero.config.sources import given
from portero.engines import hub
from portero.engines.freshness import Fingerprinter
from portero.engines.speaker.voiceprint import Voiceprint
from portero.errors import PorteroError
from portero.ivr.lines.sip.addresses import free_ports
from portero.simulation.audio import AudioRunner

LINES = ("sip", "audiosocket", "twilio", "browser")


def copies(enrolled: AccountRepository, home: Path, count: int) -> AccountRepository:
    """Of account 1, from 1000 on. They are marked open, to keep them out of each other's cohort."""
    repository = AccountRepository(
        Vault(SqliteStore(home / "portero.db"), Keyring(home / "portero.key"))
    )
    original = enrolled.existing("1")
    for start in range(1000, 1000 + count, 1000):
        numbers = range(start, min(start + 1000, 1000 + count))
        repository.copy_in([original.but(number=str(number), open=True) for number in numbers])
    return repository


def fill(runner: AudioRunner, home: Path, callers: int) -> AccountRepository:
    """The callers have full histories, and the site a full cohort of other voices."""
    owner = runner.repository.existing("1")
    spoken = (runner.splicer(f"{each:05}", "alto") for each in range(1234, 99_999, 811))
    history = [Fingerprinter(each).fingerprint() for each in itertools.islice(spoken, FINGERPRINTS)]
    runner.repository.copy_in([with_enrolment(owner, fingerprints=tuple(history))])
    repository = copies(runner.repository, home, callers)
    repository.copy_in([*_other_voices(owner)])
    return repository


def _other_voices(like: Account) -> Iterator[Account]:
    """The voices whose summaries ship with the verifiers, and then blends of two of them."""
    assert like.enrolment
    own, weights = Voiceprint.load(like.enrolment.voiceprint), np.load(hub.WEIGHTS / "voices.npz")
    shipped = {name: weights[f"cohort_{name}"].astype(np.float32) for name in own.models}
    voices = {
        name: [*each, *(each + each[::-1][np.r_[1 : len(each), 0]]) / 2]
        for name, each in shipped.items()
    }
    for index in range(cohort.SIZE):
        takes = {name: each[index][None] for name, each in voices.items()}
        other = replace(own, occasions=(replace(own.occasions[0], takes=takes),), copies={})
        yield with_enrolment(like.but(number=str(2 + index)), voiceprint=other.dump())


def with_enrolment(account: Account, **changes: object) -> Account:
    assert account.enrolment
    return account.but(enrolment=account.enrolment.but(**changes))


class TemporaryServer:
    def __init__(self, home: Path, lines: Collection[str], calls: int, cores: int = 0) -> None:
        """With the API, and so many calls on each of those lines.

        It gets the first `cores` of this process's cores, or shares them all.
        """
        http, sip, *others = (f"127.0.0.1:{port}" for port in free_ports(len(LINES) + 1))
        self.token, self._home = secrets.token_hex(16), home
        self.cores = sorted(os.sched_getaffinity(0))[: cores or None]
        tables = {
            "sip": f'[sip]\nlisten = "{sip}"\nlines = {calls}',
            **{
                name: f'[lines.{name}]\nlisten = "{address}"\ncalls = {calls}\n'
                for name, address in zip(LINES[1:], others, strict=True)
            },
        }
        tables["twilio"] += f'url = "wss://bench.example"\nauth_token = "{self.token}"'
        tables["browser"] += "origins = []"
        text = "\n".join(
            [
                f'[http]\nlisten = "{http}"\ntoken = "{self.token}"',
                f"[lines]\nsip = {json.dumps('sip' in lines)}",
                *(tables[name] for name in lines),
            ]
        )
        (home / "portero.toml").write_text(text)
        self.settings = given(tomllib.loads(text), home)

    @contextmanager
    def running(self) -> Iterator[None]:
        kept = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith("PORTERO_") or key == "PORTERO_MODELS"
        }
        # Real callers have processors of their own, so the ones here come first.
        command = ["nice"] * (len(self.cores) == len(os.sched_getaffinity(0)))
        command += ["taskset", "-c", ",".join(map(str, self.cores))]
        command += [sys.executable, "-m", "portero", "serve"]
        environment = kept | {"PORTERO_HOME": str(self._home)}
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as serve:
            assert serve.stderr
            reader = threading.Thread(target=deque, args=[serve.stderr, 0])  # or it would block
            try:
                said = ""
                for said in serve.stderr:
                    if said.startswith("{") and json.loads(said)["message"].startswith("ready"):
                        break
                else:
                    raise PorteroError(said.strip().removeprefix("portero: "))
                reader.start()
                self.process = psutil.Process(serve.pid)
                yield
            finally:
                serve.terminate()
                if reader.is_alive():
                    reader.join()

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def megabytes(self) -> float:
        """With its children, and with what they share counted once."""
        return sum(each.memory_full_info().pss for each in self.family()) / 1e6

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(str(self.settings.http.listen), timeout=60)

    def post(
        self, connection: http.client.HTTPConnection, path: str, body: bytes | dict[str, str]
    ) -> Any:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request(
            "POST", path, body if isinstance(body, bytes) else json.dumps(body), headers
        )
        with connection.getresponse() as response:
            if response.status >= 300:
                raise PorteroError(f"POST {path}: status {response.status}")
            return json.load(response)
