"""Real processes for the tests: Portero's commands, its server, and Redis."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from portero.codecs.catalogue import codec
from portero.errors import PorteroError
from portero.ivr.lines.sip.addresses import free_ports
from portero.ivr.lines.sip.process import has_pjsua2
from tests import commands

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"

needs_sip = pytest.mark.skipif(not has_pjsua2(), reason="pjsua2 is not installed")


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


def available(name):
    try:
        codec(name).encoder()
    except PorteroError as error:
        pytest.skip(str(error))
    return codec(name)


def portero(*arguments, status=0, cwd=None):
    done = commands.run(list(map(str, arguments)), cwd)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Clock:
    def __init__(self):
        self.ahead = 0

    def __call__(self):
        return time.time() + self.ahead


# The digits are seeded by how many were drawn before, in whichever process.
_WITH_SEEDED_DIGITS = """
import multiprocessing, random, types
from portero.cli.main import main
from portero.dialogs import state

drawn = multiprocessing.RawValue("i")

def next_generator():
    drawn.value += 1
    return random.Random(drawn.value)

state.secrets = types.SimpleNamespace(SystemRandom=next_generator)
main()
"""


class Serving:
    """`portero serve`, with its log."""

    def __init__(self, *arguments, address=None, **environment):
        self.address = address or f"127.0.0.1:{free_ports(1)[0]}"
        self.log = []
        self._command = [
            sys.executable,
            "-c",
            _WITH_SEEDED_DIGITS,
            "serve",
            "--sip",
            self.address,
            *map(str, arguments),
        ]
        self._environment = os.environ | {"PORTERO_SERVER__PROCESSES": "2"} | environment

    def __enter__(self):
        self.process = subprocess.Popen(
            self._command, env=self._environment, stderr=subprocess.PIPE, text=True
        )
        self._reader = threading.Thread(
            target=lambda: [self.log.append(line) for line in self.process.stderr]
        )
        self._reader.start()
        eventually(lambda: self.said("ready: ") or self.process.poll() is not None, 180)
        assert self.process.poll() is None, self.log
        return self

    def __exit__(self, *_):
        for stop in (signal.SIGTERM, signal.SIGINT):
            self.process.send_signal(stop)
        self.process.wait(60)
        self._reader.join()
        print(*self.log, sep="")

    def said(self, text):
        return sum(text in line for line in self.log)

    def call_processes(self):
        children = psutil.Process(self.process.pid).children()
        [template] = [each for each in children if "serve" in each.cmdline()]
        return template.children()

    def children(self, having=""):
        every = psutil.Process(self.process.pid).children(recursive=True)
        return [child for child in every if having in " ".join(child.cmdline())]


class RedisServer:
    def __init__(self, folder, *options):
        self.port = free_ports(1)[0]
        self.url = f"redis://127.0.0.1:{self.port}"
        self._command = [
            *(
                program("redis-server"),
                "--bind",
                "127.0.0.1",
                "--port",
                str(self.port),
                "--dir",
                str(folder),
            ),
            *(options or ("--appendonly", "yes", "--appendfsync", "always")),
        ]

    def __enter__(self):
        import redis

        def answers():
            try:
                return redis.Redis(port=self.port, host="127.0.0.1").ping()
            except redis.RedisError:
                return False

        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        eventually(lambda: listening(self.port) and answers())
        return self

    @contextmanager
    def frozen(self):
        self._process.send_signal(signal.SIGSTOP)
        yield
        self._process.send_signal(signal.SIGCONT)

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
