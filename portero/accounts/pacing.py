"""Long work on the store, on a host that also takes calls."""

import itertools
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_BUSY = 0.1  # other threads' processor time during a step, as a share of the step's own
_REST = 19  # times the step's own, which leaves the others 95% of the interpreter
_PERIOD = 0.2  # seconds: the system counts idle time too coarsely for less
_SPARE = 0.3  # idle cores

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Python 3.12 has it in itertools."""
    rest = iter(items)
    while batch := list(itertools.islice(rest, size)):
        yield batch


def paced(steps: Iterable[T]) -> Iterator[T]:
    """Rests after each short step, while other threads have work to do or no core is spare."""
    rest, is_host_busy = iter(steps), _host_load()
    while True:
        process, thread = time.process_time(), time.thread_time()
        try:
            result = next(rest)
        except StopIteration:
            return
        own = time.thread_time() - thread
        if time.process_time() - process - own > _BUSY * own or next(is_host_busy):
            time.sleep(_REST * own)
        yield result


def _host_load() -> Iterator[bool]:
    """Whether the cores were all in use in the last period."""
    import psutil  # slow to import

    is_busy = False
    while True:
        start, idle = time.monotonic(), psutil.cpu_times().idle
        while (period := time.monotonic() - start) < _PERIOD:
            yield is_busy
        is_busy = psutil.cpu_times().idle - idle < _SPARE * period
