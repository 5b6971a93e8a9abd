"""Load and latency: full verifications over SIP, against a real `portero serve` on loopback."""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

from portero.accounts.book import Book
from portero.accounts.keys import Keyring
from portero.accounts.sqlite import SqliteStore
from portero.accounts.vault import Vault
from portero.codecs.audio import FRAME, Audio, frames, silence
from portero.config.errors import Refusal
from portero.dialogs.actions import Prompt
from portero.evaluation.phone import Phone
from portero.ivr.line import HungUp, Key
from portero.ivr.prompts import DIGITS
from portero.ivr.scripts.actor import Actor, Notes
from portero.ivr.scripts.audio import AudioStage
from portero.ivr.scripts.handset import Handset
from portero.ivr.scripts.script import Script, ScriptedCall
from portero.ivr.sip.exchange import free_ports
from portero.ivr.spotter import Spotter

PIN = "402871"
SCRIPT = Script.model_validate(
    {
        "accounts": [{"number": "1", "pin": PIN}],
        "calls": [{"steps": ["repeat"], "outcome": "granted"}],
    }
)
_CALL = 25  # seconds, roughly; starts are spread over so long
HEARD = (
    "ask_account",
    "ask_pin",
    "repeat",
    "repeat_more",
    "granted",
    "denied",
    "goodbye",
    *DIGITS,
)


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    delays: list[int] = field(default_factory=list)
    gaps: Counter[int] = field(default_factory=Counter)
    """By whole milliseconds."""
    on: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


def converse(phone: Phone, handset: Handset, gaps: Counter[int]) -> None:
    """In real time, until either end hangs up."""
    mouth: deque[Audio] = deque()
    start, last, tick, quiet = time.time(), 0.0, time.monotonic(), silence(0.02)
    with suppress(HungUp):
        while time.time() < (last or start) + 10:
            for arrival, frame in phone.listen():
                if last:
                    gaps[round(1000 * (arrival - last))] += 1
                last = arrival
                if isinstance(act := handset(frame), Key):
                    phone.press(act.key)
                elif act is not None:
                    mouth.extend(frames(np.pad(act, (0, FRAME))))
            phone.speak(mouth.popleft() if mouth else quiet)
            # After a stall, a burst would make the far end's jitter buffer drop audio to catch up.
            tick = max(tick + 0.02, time.monotonic() - 0.02)
            time.sleep(max(tick - time.monotonic(), 0))
    handset.finish()


def bench(calls: int, seconds: float, lines: int) -> dict[str, object]:
    """Nine callers in ten are the owner. The rest know the PIN, and have another voice."""
    tally, address = Tally(), f"127.0.0.1:{free_ports(1)[0]}"
    with AudioStage(SCRIPT, Path("bench")) as stage, tempfile.TemporaryDirectory() as home:
        book = copies(stage.book, Path(home), calls)
        spotter = Spotter(stage.booth.prompts, [Prompt("en", name) for name in HEARD])

        def keep_calling(line: int) -> None:
            time.sleep(_CALL * line / calls)
            rng = random.Random(line)
            while time.monotonic() < stop:
                owner = rng.random() < 0.9
                actor = Actor(verification(1000 + line, owner), Notes(), lambda _: None)
                _call(
                    Phone(address, caller=f"bench{line}"),
                    Handset(actor, spotter, stage.speaker),
                    actor,
                    owner,
                    tally,
                )

        with server(home, address, lines) as process, ThreadPoolExecutor(calls) as pool:
            stop = time.monotonic() + _CALL + seconds
            callers = [pool.submit(keep_calling, line) for line in range(calls)]
            time.sleep(_CALL)
            figures = _watch(process, tally, stop)
            for caller in callers:
                caller.result()
        verdicts = [
            e.details["verdict_ms"]
            for n in range(calls)
            for e in book.trail(str(1000 + n))
            if e.details.get("verdict_ms")
        ]
    return figures | {
        "calls": dict(tally.outcomes),
        "answer_after_last_digit_ms": _percentiles(20 * np.array(tally.delays)),
        "verdict_ms": _percentiles(np.array(verdicts)),
        "packet_gap_ms": _percentiles(np.repeat(list(tally.gaps), list(tally.gaps.values()))),
    }


def verification(account: int, owner: bool) -> ScriptedCall:
    steps = [{"press": "1", "interrupt": True}, {"press": f"{account}#"}, {"say": PIN}, "repeat"]
    return ScriptedCall.model_validate(
        {
            "voice": "alto" if owner else "soprano",
            "steps": steps,
            "patient": True,
            "outcome": "granted",
        }
    )


def _call(phone: Phone, handset: Handset, actor: Actor, owner: bool, tally: Tally) -> None:
    gaps, outcome = Counter[int](), "turned away as busy"
    try:
        if phone.invite() == 200:
            with tally.lock:
                tally.on += 1
            converse(phone, handset, gaps)
            with tally.lock:
                tally.on -= 1
            right, wrong = ("granted", "denied") if owner else ("denied", "granted")
            outcome = (
                "right"
                if right in actor.all_heard
                else f"wrongly {wrong}"
                if wrong in actor.all_heard
                else "no verdict"
            )
        else:
            time.sleep(2)
    except Refusal:
        outcome = "not answered"
    phone.close()
    with tally.lock:
        tally.outcomes[outcome] += 1
        tally.gaps += gaps
        tally.delays += handset.delays


def copies(enrolled: Book, home: Path, count: int) -> Book:
    """Copies of one account. They are marked open, to keep them out of each other's cohort."""
    book = Book(Vault(SqliteStore(home / "portero.db"), Keyring(home / "portero.key")))
    original = enrolled.existing("1")
    for start in range(1000, 1000 + count, 1000):
        numbers = range(start, min(start + 1000, 1000 + count))
        book.copy_in([original.but(number=str(number), open=True) for number in numbers])
    return book


@contextmanager
def server(home: str, address: str, lines: int) -> Iterator[psutil.Process]:
    kept = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith("PORTERO_") or key == "PORTERO_MODELS"
    }
    command = [sys.executable, "-m", "portero", "serve", "--sip", address, "--lines", str(lines)]
    with subprocess.Popen(
        command, env=kept | {"PORTERO_HOME": home}, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        try:
            said = ""
            for said in process.stderr:
                if said.startswith("{") and json.loads(said)["message"].startswith("ready"):
                    break
            else:
                raise Refusal(said.strip().removeprefix("portero: "))
            threading.Thread(target=deque, args=[process.stderr, 0], daemon=True).start()
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def _watch(process: psutil.Process, tally: Tally, stop: float) -> dict[str, object]:
    family = [process, *process.children(recursive=True)]

    def used() -> np.typing.NDArray[np.float64]:
        own = [sum(each.cpu_times()[:2]) for each in family]
        return np.array([time.monotonic(), sum(own), own[0], time.process_time()])

    before, held, memory = used(), [], []
    while time.monotonic() < stop:
        held.append(tally.on)
        if len(held) % 10 == 1:
            memory.append(sum(each.memory_full_info().pss for each in family) / 1e6)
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


def _percentiles(values: np.typing.NDArray[np.generic]) -> dict[str, float] | None:
    if not values.size:
        return None
    median, high = np.percentile(values.astype(float), [50, 99]).round().tolist()
    return {"median": median, "99th": high}
