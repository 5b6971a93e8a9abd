"""A real `portero serve` on loopback, with accounts made for the purpose."""

import json
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from portero.accounts.keys import Keyring
from portero.accounts.repository import AccountRepository
from portero.accounts.sqlite import SqliteStore
from portero.accounts.vault import Vault
from portero.errors import PorteroError


def copies(enrolled: AccountRepository, home: Path, count: int) -> AccountRepository:
    """Copies of one account. They are marked open, to keep them out of each other's cohort."""
    repository = AccountRepository(
        Vault(SqliteStore(home / "portero.db"), Keyring(home / "portero.key"))
    )
    original = enrolled.existing("1")
    for start in range(1000, 1000 + count, 1000):
        numbers = range(start, min(start + 1000, 1000 + count))
        repository.copy_in([original.but(number=str(number), open=True) for number in numbers])
    return repository


@contextmanager
def server(home: str, address: str, lines: int) -> Iterator[psutil.Process]:
    kept = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith("PORTERO_") or key == "PORTERO_MODELS"
    }
    # Real callers have processors of their own, so the ones here come first.
    command = [
        "nice",
        sys.executable,
        "-m",
        "portero",
        "serve",
        "--sip",
        address,
        f"--lines={lines}",
    ]
    with subprocess.Popen(
        command, env=kept | {"PORTERO_HOME": home}, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        reader = threading.Thread(target=deque, args=[process.stderr, 0])  # or its log would block
        try:
            said = ""
            for said in process.stderr:
                if said.startswith("{") and json.loads(said)["message"].startswith("ready"):
                    break
            else:
                raise PorteroError(said.strip().removeprefix("portero: "))
            reader.start()
            yield psutil.Process(process.pid)
        finally:
            process.terminate()
            if reader.is_alive():
                reader.join()


def megabytes(server: psutil.Process) -> float:
    """With its children, and with what they share counted once."""
    family = [server, *server.children(recursive=True)]
    return sum(each.memory_full_info().pss for each in family) / 1e6
