"""Load and latency: full verifications over SIP, against a real `portero serve` on loopback."""

import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from portero.ivr.lines.sip.addresses import free_ports
from portero.simulation.audio import AudioRunner
from portero.simulation.load import temporary_site
from portero.simulation.load.generator import SCRIPT, LoadGenerator
from portero.simulation.load.rtp_pacer import RtpPacer

BUILD_UP = 25
"""Seconds over which the first calls are spread: about as long as one takes."""


def bench(calls: int, seconds: float, lines: int) -> dict[str, object]:
    address, accounts = f"127.0.0.1:{free_ports(1)[0]}", range(1000, 1000 + calls)
    sys.setswitchinterval(0.0001)  # or one caller's listening would hold up everyone's packets
    with (
        AudioRunner(SCRIPT, Path("bench")) as runner,
        tempfile.TemporaryDirectory() as home,
        RtpPacer() as pacer,
    ):
        repository = temporary_site.copies(runner.repository, Path(home), calls)
        generator = LoadGenerator(runner, address, pacer)
        with (
            temporary_site.server(home, address, lines) as server,
            ThreadPoolExecutor(calls) as threads,
        ):
            starts = time.monotonic() + np.linspace(0, BUILD_UP, calls, endpoint=False)
            stop = time.monotonic() + BUILD_UP + seconds
            callers = threads.map(generator.keep_calling, accounts, starts, [stop] * calls)
            time.sleep(BUILD_UP)
            figures = _watch(server, generator, stop)
            list(callers)
        ends = [entry.details for account in accounts for entry in repository.trail(str(account))]
    return figures | {
        "calls": dict(generator.outcomes),
        "questions_asked_again": generator.asked_again,
        "callers_fell_behind_ms": round(1000 * pacer.lost),
        "answer_after_last_digit_ms": _percentiles(1000 * delay for delay in generator.delays),
        "verdict_ms": _percentiles(float(ms) for end in ends if (ms := end.get("verdict_ms"))),
        "packet_gap_ms": _percentiles(generator.gaps.elements()),
    }


def _watch(server: psutil.Process, generator: LoadGenerator, stop: float) -> dict[str, object]:
    family = [server, *server.children(recursive=True)]

    def used() -> np.typing.NDArray[np.float64]:
        own = [sum(each.cpu_times()[:2]) for each in family]
        return np.array([time.monotonic(), sum(own), own[0], time.process_time()])

    before, held, memory = used(), [], []
    while time.monotonic() < stop:
        held.append(len(generator.talking))
        if len(held) % 10 == 1:
            memory.append(temporary_site.megabytes(server))
        time.sleep(1)
    wall, cpu, main, callers = (used() - before).tolist()
    return {
        "calls_held": round(float(np.mean(held)), 1),
        "server_cores": round(cpu / wall, 2),
        "of_which_sip_cores": round((cpu - main) / wall, 2),
        "calls_a_core": round(float(np.mean(held)) * wall / cpu, 1),
        "server_mb": {
            "first": round(memory[0]),
            "last": round(memory[-1]),
            "most": round(max(memory)),
        },
        "callers_cores": round(callers / wall, 2),
    }


def _percentiles(values: Iterable[float]) -> dict[str, float] | None:
    if not (every := list(values)):
        return None
    median, high = np.percentile(every, [50, 99]).round().tolist()
    return {"median": median, "99th": high}
