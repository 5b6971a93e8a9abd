"""Load and latency: whole verifications, against a real `portero serve` on loopback."""

import gc
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from portero.accounts.repository import AccountRepository
from portero.codecs.audio import Seconds
from portero.simulation.audio import AudioRunner
from portero.simulation.load import api_load, temporary_site
from portero.simulation.load.generator import SCRIPT, LoadGenerator
from portero.simulation.load.rtp_pacer import RtpPacer
from portero.simulation.load.temporary_site import TemporaryServer

BUILD_UP: Seconds = 25
"""Over which the first calls are spread: about as long as one takes."""
_WARM_UP: Seconds = 2

Figures = dict[str, object]


class _Use(NamedTuple):
    """Of cores, as means over a period."""

    server: float
    sip: float
    callers: float
    megabytes: float

    def figures(self) -> Figures:
        return {
            "server_cores": round(self.server, 2),
            **({"of_which_sip_cores": round(self.sip, 2)} if self.sip else {}),
            "server_mb": round(self.megabytes),
            "callers_cores": round(self.callers, 2),
        }


def bench_calls(line: str, calls: int, seconds: Seconds, lines: int, cores: int) -> Figures:
    accounts, held = range(1000, 1000 + calls), list[int]()
    sys.setswitchinterval(0.0001)  # or one caller's listening would hold up everyone's packets
    with (
        _site([line], calls, lines, cores) as (runner, repository, server),
        RtpPacer() as pacer,
        ThreadPoolExecutor(calls) as threads,
    ):
        generator = LoadGenerator(runner, server, pacer)
        starts = time.monotonic() + np.linspace(0, BUILD_UP, calls, endpoint=False)
        stop = time.monotonic() + BUILD_UP + seconds
        callers = threads.map(partial(generator.keep_calling, line, stop=stop), accounts, starts)
        time.sleep(BUILD_UP)
        use = _watch(server, stop, lambda: held.append(len(generator.talking)))
        list(callers)
        ends = [entry.details for account in accounts for entry in repository.trail(str(account))]
    return {
        "calls_held": round(float(np.mean(held)), 1),
        "calls_a_core": round(float(np.mean(held)) / use.server, 1),
        **use.figures(),
        "calls": dict(generator.outcomes),
        "questions_asked_again": generator.asked_again,
        "callers_fell_behind_ms": round(1000 * pacer.lost),
        "answer_after_last_digit_ms": _percentiles(1000 * delay for delay in generator.delays),
        "verdict_ms": _percentiles(float(ms) for end in ends if (ms := end.get("verdict_ms"))),
        **({"packet_gap_ms": _percentiles(generator.gaps.elements())} if line == "sip" else {}),
    }


def bench_api(clients: int, seconds: Seconds, cores: int) -> Figures:
    with (
        _site([], api_load.ACCOUNTS, 0, cores) as (runner, _, server),
        ThreadPoolExecutor(clients) as threads,
    ):
        load, stop = api_load.ApiLoad(runner.splicer, server), time.monotonic() + _WARM_UP + seconds
        asking = threads.map(load.keep_asking, [stop] * clients)
        time.sleep(_WARM_UP)
        before, start = load.outcomes.total(), time.monotonic()
        use = _watch(server, stop)
        rate = (load.outcomes.total() - before) / (time.monotonic() - start)
        list(asking)
    return {
        "verifications_a_second": round(rate, 1),
        "verifications_a_second_a_core": round(rate / use.server, 1),
        **use.figures(),
        "calls": dict(load.outcomes),
        "answer_ms": _percentiles(1000 * delay for delay in load.delays),
    }


@contextmanager
def _site(
    lines: list[str], accounts: int, calls: int, cores: int
) -> Iterator[tuple[AudioRunner, AccountRepository, TemporaryServer]]:
    """The callers keep off the server's cores, if that leaves them any."""
    with AudioRunner(SCRIPT, Path("bench")) as runner, tempfile.TemporaryDirectory() as home:
        repository = temporary_site.fill(runner, Path(home), accounts)
        with (server := TemporaryServer(Path(home), lines, calls, cores)).running():
            every = os.sched_getaffinity(0)
            os.sched_setaffinity(0, every - {*server.cores} or every)
            gc.freeze()  # or a full collection would stop all the callers
            yield runner, repository, server


def _watch(server: TemporaryServer, stop: float, sample: Callable[[], object] = tuple) -> _Use:
    family = {each: "serve" not in each.cmdline() for each in server.family()}

    def used() -> np.typing.NDArray[np.float64]:
        own = np.array([sum(each.cpu_times()[:2]) for each in family])
        return np.array(
            [time.monotonic(), own.sum(), own @ [*family.values()], time.process_time()]
        )

    before = used()
    while time.monotonic() < stop:
        sample()
        time.sleep(min(max(stop - time.monotonic(), 0), 1))
    wall, *cpu = (used() - before).tolist()
    whole, sip, callers = (each / wall for each in cpu)
    return _Use(whole, sip, callers, server.megabytes())


def _percentiles(values: Iterable[float]) -> dict[str, float] | None:
    if not (every := list(values)):
        return None
    median, high = np.percentile(every, [50, 99]).round().tolist()
    return {"median": median, "99th": high}
