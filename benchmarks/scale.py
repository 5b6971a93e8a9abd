"""Start-up, a verdict and memory with few accounts and with many; and a soak of short calls.

python -m benchmarks.scale ACCOUNTS     in a fresh process for each size
python -m benchmarks.scale --soak CALLS
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from portero.auth.services import Services
from portero.codecs.audio import FRAME_TIME, frames, silence
from portero.dialogs.actions import Verify
from portero.ivr.lines.sip.addresses import free_ports
from portero.languages.language import language
from portero.simulation.audio import AudioRunner
from portero.simulation.load import generator, temporary_site
from portero.simulation.load.phone import Phone
from portero.simulation.voices import Splicer

_LINES = 20


def accounts(count: int) -> None:
    with (
        AudioRunner(generator.SCRIPT, Path("bench")) as runner,
        tempfile.TemporaryDirectory() as home,
    ):
        repository = temporary_site.copies(runner.repository, Path(home), count)
        start = time.perf_counter()
        with temporary_site.server(home, f"127.0.0.1:{free_ports(1)[0]}", 4) as server:
            ready = time.perf_counter() - start
            time.sleep(4)
            memory = server.memory_info().rss / 1e6
        runner.services = Services(runner.settings, repository, runner.services.verifier)
        calls = [
            runner.play(generator.verification(1000 + n * count // 10, True)).call
            for n in range(10)
        ]
    took = [m.took for call in calls if call for m in call.timeline if isinstance(m.action, Verify)]
    print(
        f"| {count} | {ready:.1f} s | {1000 * statistics.median(took):.0f} ms | {memory:.0f} MB |"
    )


def soak(count: int) -> None:
    """Calls that hang up at any moment. One in twenty speaks, for long enough to be recognised."""
    address = f"127.0.0.1:{free_ports(1)[0]}"
    speech = Splicer(language("en"), Path())("1000", "alto")
    long = frames(np.concatenate([silence(0.4), speech, silence(2)]))

    def call(number: int) -> int:
        with closing(Phone(address)) as phone:
            if (status := phone.invite()) == 200:
                for tick, frame in enumerate(long[: number % 20 or None]):
                    phone.press("1") if tick == 5 else phone.speak(frame)
                    time.sleep(FRAME_TIME)
                phone.ask("BYE")
            else:
                time.sleep(0.2)
            return status

    with (
        tempfile.TemporaryDirectory() as home,
        temporary_site.server(home, address, _LINES) as server,
    ):
        for _ in range(5):
            with ThreadPoolExecutor(_LINES - 4) as pool:
                answered = list(pool.map(call, range(count // 5))).count(200)
            memory = temporary_site.megabytes(server)
            print(f"{answered} of {count // 5} answered; {memory:.0f} MB", flush=True)
        phones = [Phone(address) for _ in range(_LINES)]
        print(f"{[phone.invite() for phone in phones].count(200)} of {_LINES} lines are free")
        for phone in phones:
            phone.close()


if __name__ == "__main__":
    (soak if "--soak" in sys.argv else accounts)(int(sys.argv[-1]))
