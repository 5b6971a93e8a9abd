"""Start-up, a verdict and memory with few accounts and with many; and a soak of short calls.

python -m benchmarks.scale ACCOUNTS     in a fresh process for each size
python -m benchmarks.scale --soak CALLS
"""

import itertools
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
from portero.ivr.lines.line import HungUp
from portero.languages.language import language
from portero.simulation.audio import AudioRunner
from portero.simulation.load import generator, temporary_site
from portero.simulation.load.temporary_site import LINES, TemporaryServer
from portero.simulation.voices import Splicer

_CALLS = 12  # on each kind of line


def accounts(count: int) -> None:
    with (
        AudioRunner(generator.SCRIPT, Path("bench")) as runner,
        tempfile.TemporaryDirectory() as home,
    ):
        repository = temporary_site.copies(runner.repository, Path(home), count)
        start = time.perf_counter()
        with (server := TemporaryServer(Path(home), ["sip"], 4)).running():
            ready = time.perf_counter() - start
            time.sleep(4)
            memory = server.megabytes()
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
    """Calls on all the lines, which hang up at any moment. One in 19 is heard to its end."""
    speech = Splicer(language("en"), Path())("1000", "alto")
    long = frames(np.concatenate([silence(0.4), speech, silence(2)]))

    def call(number: int, line: str) -> bool:
        """Whether it was answered."""
        if not (phone := generator.dial(server, line, "soak")):
            time.sleep(0.2)
            return False
        with closing(phone):
            try:
                for tick, frame in enumerate(long[: number % 19 or None]):
                    phone.press("1") if tick == 5 else phone.speak(frame)
                    list(phone.listen())
                    time.sleep(FRAME_TIME)
            except HungUp:
                return False
        return True

    with (
        tempfile.TemporaryDirectory() as home,
        (server := TemporaryServer(Path(home), LINES, _CALLS)).running(),
    ):
        for _ in range(5):
            with ThreadPoolExecutor(2 * _CALLS) as pool:
                answered = sum(pool.map(call, range(count // 5), itertools.cycle(LINES)))
            time.sleep(3)
            threads, memory = (
                sum(each.num_threads() for each in server.family()),
                server.megabytes(),
            )
            print(f"{answered} of {count // 5} answered; {memory:.0f} MB; {threads} threads")
        with ThreadPoolExecutor(every := _CALLS * len(LINES)) as pool:
            free = sum(pool.map(call, [0] * every, itertools.cycle(LINES)))
        print(f"{free} of {every} lines are free")


if __name__ == "__main__":
    (soak if "--soak" in sys.argv else accounts)(int(sys.argv[-1]))
