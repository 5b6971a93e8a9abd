"""How many calls this host's processors can handle, given what else they are doing."""

import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import joblib
import psutil

from portero.codecs.audio import Seconds

# What a call costs, as measured by `portero bench`.
_TURNS_A_SECOND = 0.15
_PACKETS = 0.01  # of a core
_MOST_USE = 0.82  # of a core: any more, and callers wait for the engines
_CONTENTION = 2.2  # other work costs the calls more than the time that it takes
_MOST_CORES = 4  # the calls share one interpreter
_PERIOD: Seconds = 2


class Processors:
    def __init__(self, turn: Callable[[], object]) -> None:
        """`turn` is the engines' work on 3 s of speech. It is timed on every core at once."""

        def timed(_: int) -> Seconds:
            start = time.thread_time()
            turn()
            return time.thread_time() - start

        cores = min(joblib.cpu_count(), _MOST_CORES)
        with ThreadPoolExecutor(cores) as pool:
            warm = list(pool.map(timed, range(3 * cores)))[cores:]
        self._cost = _PACKETS + _TURNS_A_SECOND * statistics.median(warm)
        self.most_calls = _MOST_USE * cores / self._cost
        self._spare, self._measured = self.most_calls, (time.monotonic(), _unavailable())

    def calls(self) -> float:
        """Fewer while other programs use the cores, but never under a third of the most."""
        then, before = self._measured
        if (now := time.monotonic()) > then + _PERIOD:
            self._measured = now, _unavailable()
            taken = max(self._measured[1] - before, 0) / (now - then)
            spare = _MOST_USE * len(os.sched_getaffinity(0)) - _CONTENTION * taken
            self._spare = (self._spare + spare / self._cost) / 2
        return min(max(self._spare, self.most_calls / 3), self.most_calls)


def _unavailable() -> Seconds:
    """The time of our cores that has gone to other programs, or to other virtual machines."""
    ours = os.sched_getaffinity(0)
    cores = [each for core, each in enumerate(psutil.cpu_times(percpu=True)) if core in ours]
    used = sum(each.user + each.nice + each.system + each.steal for each in cores)
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            used -= sum(process.cpu_times()[:4])
    return used
