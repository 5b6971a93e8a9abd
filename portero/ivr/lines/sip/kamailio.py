"""Kamailio, in front of the workers: one SIP port for all lines, TCP and TLS, and its checks."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from portero.config.fields import split_address
from portero.config.sip import SipSettings
from portero.errors import PorteroError
from portero.ivr.lines.sip.process import environment, log_lines

NO_KAMAILIO = (
    "Kamailio is needed off loopback, for TCP and TLS, and for more than 4 lines. On Debian, run:"
    " sudo systemctl mask kamailio && sudo apt install kamailio kamailio-tls-modules"
)


def find_kamailio() -> str | None:
    return shutil.which("kamailio", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


class Kamailio:
    def __init__(self, settings: SipSettings, port: int, workers: dict[int, int]) -> None:
        """`port` is where it meets the workers; `workers` has each one's port and lines."""
        if (program := find_kamailio()) is None:
            raise PorteroError(NO_KAMAILIO)
        self._folder = tempfile.TemporaryDirectory(prefix="portero-")
        folder = self._path = Path(self._folder.name)
        (folder / "kamailio.cfg").write_text(_configuration(settings, port, workers, folder))
        (folder / "workers").write_text(
            "".join(
                f"{number} sip:127.0.0.1:{worker} 0 0 duid={worker};maxload={lines}\n"
                for number, (worker, lines) in enumerate(workers.items(), 1)
            )
        )
        self._command = [
            *("setpriv", "--pdeathsig", "TERM"),  # so that it never outlives the server
            *(program, "-DD", "-E", "-m", "64", "-Y", str(folder), "-f", f"{folder}/kamailio.cfg"),
        ]
        self._process: subprocess.Popen[bytes] | None = None
        self.pid = 0

    def check(self) -> None:
        """Instead of starting it: whether it has the modules that its configuration needs."""
        with self._folder:
            done = subprocess.run([*self._command, "-c"], capture_output=True, env=environment())
        if missing := re.search(rb"could not find module <(\w+)", done.stderr):
            raise PorteroError(f"Kamailio lacks its module {missing[1].decode()}. {NO_KAMAILIO}")

    def start(self) -> None:
        """Call it on a thread that outlives Kamailio, which stops when that thread does."""
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment(),
            start_new_session=True,
        )
        self.pid = self._process.pid
        assert self._process.stdout
        errors = list[str]()
        reader = threading.Thread(
            target=log_lines, args=[_refusals(self._process.stdout, errors)], daemon=True
        )
        reader.start()
        deadline = time.monotonic() + 20
        while not self._ask("core.version"):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self._process.terminate()
                self.wait()
                reader.join(1)
                raise PorteroError(f"Kamailio did not start: {next(iter(errors), 'no answer')}")
            time.sleep(0.02)

    def take_calls(self, wanted: bool) -> None:
        self._ask("pv.shvSet", "open", "int", int(wanted))

    def forget_calls(self) -> None:
        """After a worker has died: its calls will never say BYE, and would hold their lines."""
        self._ask("dispatcher.reload")

    def wait(self) -> None:
        if self._process:
            self._process.wait()
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # its children, if it was killed

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
        self.wait()
        self._folder.cleanup()

    def _ask(self, method: str, *parameters: object) -> bool:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as control, suppress(OSError):
            control.bind("")
            control.settimeout(1)
            request = json.dumps(
                {"jsonrpc": "2.0", "method": method, "params": parameters, "id": 1}
            )
            control.sendto(request.encode(), str(self._path / "control"))
            return b"result" in control.recv(4096)
        return False


def _refusals(output: IO[bytes], errors: list[str]) -> Iterator[str]:
    """The lines that kamailio.cfg writes. Kamailio's own can quote a caller's keys, so of those
    only the first error is kept, to explain a failed start.
    """
    with output:
        for line in (each.decode(errors="replace").strip() for each in output):
            if found := re.match(r"[\d()]+ ERROR: <script>: portero: (.*)", line):
                yield found[1]
            elif not errors:
                errors += re.findall("(?:ERROR|CRITICAL).*", line)


def _configuration(settings: SipSettings, port: int, workers: dict[int, int], folder: Path) -> str:
    host, outer_port = split_address(settings.listen)
    public = settings.public_address or host
    sockets = [("udp", outer_port), ("tcp", outer_port)]
    tls = []
    if settings.tls:
        sockets.append(("tls", outer_port + 1))
        tls = [
            "enable_tls = yes",
            'loadmodule "tls.so"',
            'modparam("tls", "tls_method", "TLSv1.2+")',
            'modparam("tls", "certificate",'
            f" {json.dumps(str(settings.tls.certificate.resolve()))})",
            f'modparam("tls", "private_key", {json.dumps(str(settings.tls.key.resolve()))})',
        ]
    values = {
        "SOCKETS": "\n".join(f"listen = {p}:{host}:{n} advertise {public}:{n}" for p, n in sockets),
        "OUTER": settings.listen,
        "INNER_PORT": str(port),
        "WORKERS": str(len(workers)),
        "WORKER_PORTS": "|".join(map(str, workers)),
        "ALLOWED": " || ".join(f'is_in_subnet("$si", "{network}")' for network in settings.allowed),
        "FOLDER": str(folder),
        "TLS": "\n".join(tls),
    }
    template = Path(__file__).with_name("kamailio.cfg").read_text()
    return re.sub("@([A-Z_]+)@", lambda found: values[found[1]], template)
