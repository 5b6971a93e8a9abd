"""Accounts for the tests of the store, and the mishaps that befall one."""

import shutil
import subprocess
import sys

import pytest

from portero.accounts.account import Enrolment, Secret
from portero.accounts.call_accounts import AttemptRecord, CallAccounts
from portero.accounts.operators import NewAccount, Operator
from portero.accounts.store import Change
from portero.config.sources import load
from tests.support import ROOT, program


def operator(repository):
    return Operator(repository, load(), "test")


def change(repository, number, **changes):
    def write(transaction):
        account = transaction.existing(number)
        transaction.save(account, account.but(**changes))

    repository.write("test", write)


def enrolment(repository, voiceprint=b"a voiceprint" * 1000):
    now = repository.clock()
    return Enrolment(
        consented=now,
        language="en",
        pin=Secret.of("402871"),
        name=b"name",
        voiceprint=voiceprint,
        first_fingerprints=(),
        last_used=now,
    )


def enrol(repository, number="1001", phone=""):
    operator(repository).add(NewAccount(number, phone=phone))
    change(repository, number, code=None, enrolment=enrolment(repository))
    note(repository, "enrolled", number, consent=True)


def call_accounts(repository):
    return CallAccounts(repository, "call", "caller", "address", {})


def begin(repository, number):
    """An attempt that counts."""
    enrolled = repository.existing(number).live_enrolment(repository.clock())
    attempt = AttemptRecord(account=number, pin=enrolled and enrolled.pin)
    return call_accounts(repository).begin(attempt, counts=True)


def note(repository, event, number, **details):
    return repository.note("test", event, number, **details)


def events(repository, number="1001"):
    return [entry.event for entry in repository.trail(number)]


def damage(repository, prefix):
    """Flips a bit in the first entry under the prefix, and returns its key."""
    key, sealed = next(repository.vault.sealed(prefix))
    assert repository.vault.store.commit(
        [Change(key, sealed, sealed[:-1] + bytes([sealed[-1] ^ 1]))]
    )
    return key


def files_with(part, *folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path.name for path in paths if part in path.read_bytes()]


def format_1_site(home):
    shutil.copy(ROOT / "tests/formats/1/test.key", home / "portero.key")
    shutil.copy(ROOT / "tests/formats/1/portero.db", home)


def on_a_small_disk(home, story):
    """Runs a test module's function in a process that has 3 MB of its own for `home`."""
    mounted = [
        program("unshare"),
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=3m x "$0" && "$@"',
        home,
    ]
    if subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system of their own")
    code = f"import pathlib, {story.__module__} as m; m.{story.__name__}(pathlib.Path('{home}'))"
    subprocess.run([*mounted, sys.executable, "-c", code], check=True, cwd=ROOT)
