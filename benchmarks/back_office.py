"""The time that each page and list takes on a large site, and what that does to a verdict.

python -m benchmarks.large_site FOLDER
python -m benchmarks.back_office FOLDER          on SQLite
python -m benchmarks.back_office FOLDER URL      on a Redis of your own, whose databases 0 and 1 it
                                                 fills: it copies the site there the first time
"""

import http.client
import io
import itertools
import json
import os
import re
import secrets
import shutil
import sqlite3
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import redis
import soundfile

from benchmarks.large_site import FIRST, phone_of
from portero.accounts import journal, sessions
from portero.accounts.redis import _KEYS, _VALUES
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.staff import Staff
from portero.codecs.audio import RATE
from portero.config.sources import load
from portero.ivr.lines.listener import free_address
from portero.simulation.audio import AudioRunner
from portero.simulation.load import generator

_LOADS, _VERDICTS = 10, 30


class Served:
    """A real `portero serve` on loopback, with an administrator signed in."""

    def __init__(self, stack: ExitStack, home: Path, url: str | None, more: str = "") -> None:
        """`more` is added to its settings file."""
        for name in [name for name in os.environ if re.match("PORTERO_(SETTINGS|.*__)", name)]:
            del os.environ[name]  # it could name a real store
        self._address = free_address()
        store = f'[store]\nredis = "{url}"\n' if url else ""
        (home / "portero.toml").write_text(
            f'{store}[http]\nlisten = "{self._address}"\ntoken = "{secrets.token_hex(16)}"\n'
            f"[lines]\nsip = false\n{more}"
        )
        self.repository = AccountRepository.open(load(home))
        staff, name = Staff(self.repository), secrets.token_hex(4)
        staff.add(name, "administrator", "person")
        member = staff.get(name)
        assert member
        session = sessions.begin(self.repository, staff.change_password(member, home.as_uri()), "")
        token = staff.add(f"{name}-app", "administrator", "token")
        self._headers = {"Cookie": f"portero_session={session}", "Authorization": f"Bearer {token}"}
        command = [sys.executable, "-m", "portero", "serve"]
        log = stack.enter_context((home / "serve.log").open("w"))
        self.process = psutil.Popen(
            command, env=os.environ | {"PORTERO_HOME": str(home)}, stderr=log
        )
        stack.callback(self.process.wait)
        stack.callback(self.process.terminate)
        while '"ready' not in (said := (home / "serve.log").read_text()):
            assert self.process.poll() is None, said
            time.sleep(1)
        while self.process.cpu_percent(3) > 5:  # its chores at the start
            pass

    @contextmanager
    def open(self, path: str, body: bytes | None = None) -> Iterator[http.client.HTTPResponse]:
        connection = http.client.HTTPConnection(self._address, timeout=600)
        kind = {"Content-Type": "application/json" if body and body[:1] == b"{" else "audio/wav"}
        connection.request("POST" if body else "GET", path, body, self._headers | kind)
        with connection.getresponse() as response:
            assert response.status in (200, 201), (path, response.status, response.read())
            yield response
        connection.close()

    def ask(self, path: str, body: bytes | None = None) -> Any:
        with self.open(path, body) as response:
            return response.read() if path.startswith("/console") else json.load(response)


def paths(site: Served) -> list[str]:
    """Each list of the API, and the console's page of the same name."""
    past, usual = date.today() - timedelta(200), FIRST + 321
    call = site.ask(f"/calls?until={past}&limit=1")["items"][0]
    both = [
        "/accounts",
        f"/accounts?after={usual}",
        f"/accounts/{usual}",
        "/calls",
        f"/calls?since={past}&until={past}",
        "/calls?outcome=agent",
        f"/calls?account={FIRST}",
        f"/calls?account={FIRST}&outcome=granted",  # of thousands of calls, none matches
        f"/calls?caller={phone_of(usual)[3:]}",
        f"/calls?reference={call['details']['reference']}",
        "/alerts",
        f"/alerts?account={FIRST}&limit=100",
        "/operators",
    ]
    pages = ["/", "/?days=365", f"/accounts/{FIRST}", f"/calls/{call['id']}", "/watchlist"]
    pages += ["/alerts/by/account", "/alerts/by/caller", f"/accounts?find=%2B{phone_of(usual)[1:]}"]
    lists = ["/overview?days=365", f"/accounts/{FIRST}/history", "/alerts/groups"]
    return [*(f"/console{path}" for path in pages + both), *lists, *both, f"/audit?account={usual}"]


def pages(site: Served) -> None:
    print("| Path | Median, ms | Slowest, ms | The server's CPU, ms |")
    for path in paths(site):
        before = sum(site.process.cpu_times()[:2])
        took = [_timed(site.ask, path) for _ in range(_LOADS)]
        cpu = 1000 * (sum(site.process.cpu_times()[:2]) - before) / _LOADS
        print(f"| {path} | {statistics.median(took):.0f} | {max(took):.0f} | {cpu:.0f} |")


def verdicts(empty: Served, large: Served) -> None:
    """From the last answer's upload to the grant. The cases take turns, so they share any noise."""
    browsed, numbers = itertools.cycle(paths(large)), map(str, itertools.count(1000))
    stop = threading.Event()

    def browse() -> None:
        while large.ask(next(browsed)) is not None and not stop.wait(0.2):
            pass

    def download() -> None:
        with large.open("/audit?format=csv") as response:
            while response.read1() and not stop.is_set():
                pass

    cases: dict[str, tuple[Served, Callable[[], object]]] = {
        "an empty site": (empty, stop.wait),
        "the large site": (large, stop.wait),
        "while pages load, 0.2 s apart": (large, browse),
        "while the whole trail is exported": (large, download),
    }
    took: dict[str, list[float]] = {name: [] for name in cases}
    with AudioRunner(generator.SCRIPT, Path("bench")) as runner:
        owner = runner.repository.existing("1").but(open=True)

        def said(digits: str) -> bytes:
            audio = runner.channel.through(np.pad(runner.splicer(digits, "alto"), RATE // 4))
            soundfile.write(file := io.BytesIO(), audio, RATE, format="WAV")
            return file.getvalue()

        for _, (name, (site, meanwhile)) in itertools.product(range(_VERDICTS), cases.items()):
            site.repository.copy_in([owner.but(number=(number := next(numbers)))])
            request = {"purpose": "verify", "account": number, "language": "en"}
            talk = site.ask("/conversations", json.dumps(request).encode())
            stop.clear()
            (thread := threading.Thread(target=meanwhile)).start()
            while talk["ask"]:
                answer, start = said(talk["ask"]["digits"] or generator.PIN), time.perf_counter()
                talk = site.ask(f"/conversations/{talk['id']}/audio", answer)
            if talk["outcome"] == "granted":
                took[name].append(1000 * (time.perf_counter() - start))
            stop.set()
            thread.join()
            time.sleep(0.2)
    print("| A verdict on | Grants | Median, ms | Quartiles, ms |")
    for name, each in took.items():
        low, median, high = statistics.quantiles(each)
        print(f"| {name} | {len(each)} | {median:.0f} | {low:.0f} to {high:.0f} |")


def export(site: Served) -> None:
    before, start = sum(site.process.cpu_times()[:2]), time.perf_counter()
    with site.open(f"/audit?format=csv&since={date.today() - timedelta(30)}") as response:
        rows = sum(1 for _ in response) - 1
    cpu, took = sum(site.process.cpu_times()[:2]) - before, time.perf_counter() - start
    print(f"An export of 30 days: {rows} rows in {took:.0f} s, with {cpu:.0f} s of CPU")


def journal_cost(repository: AccountRepository) -> None:
    """The write at a call's end, with the journal and without."""

    def end(logged: bool) -> None:
        def write(transaction: Transaction) -> None:
            assert transaction.account(str(FIRST + 1))
            entry = transaction.note("call_ended", str(FIRST + 1), outcome="agent", reference="r")
            if logged:
                journal.log_call(transaction, entry, phone_of(FIRST + 1))

        repository.write(secrets.token_hex(16), write)

    pairs = [(_timed(end, False), _timed(end, True)) for _ in range(200)]
    without, with_it = np.median(pairs, axis=0)
    print(f"A call's last write: {with_it:.1f} ms with the journal, and {without:.1f} ms without")


def copy_to_redis(folder: Path, url: str) -> None:
    target = redis.Redis.from_url(url, socket_timeout=600)
    if not target.exists(_VALUES):
        rows = sqlite3.connect(folder / "portero.db").execute("SELECT key, value FROM entries")
        while batch := dict(rows.fetchmany(2000)):
            target.hset(_VALUES, mapping=batch)
            target.zadd(_KEYS, dict.fromkeys(batch, 0))


def _timed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def main(folder: Path, url: str | None = None) -> None:
    with ExitStack() as stack:
        homes = [folder / name for name in ("on-redis", "empty-on-redis" if url else "empty")]
        for home in homes:
            home.mkdir(exist_ok=True)
        if url:
            shutil.copy(folder / "portero.key", homes[0])
            copy_to_redis(folder, f"{url}/0")
        large = Served(stack, homes[0] if url else folder, url and f"{url}/0")
        pages(large)
        journal_cost(large.repository)
        verdicts(Served(stack, homes[1], url and f"{url}/1"), large)
        print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        export(large)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *sys.argv[2:])
