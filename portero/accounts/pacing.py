"""Long work on the store, in a process that also takes calls."""

import itertools
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_BUSY = 0.1  # other threads' processor time during a step, as a share of the step's own
_REST = 19  # times the step's own, which leaves the others 95% of the interpreter

T = TypeVar("T")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Python 3.12 has it in itertools."""
    rest = iter(items)
    while batch := list(itertools.islice(rest, size)):
        yield batch


def paced(steps: Iterable[T]) -> Iterator[T]:
    """Rests after each short step, but only while other threads have work to do.

    Threads take turns at the interpreter, so a verdict would otherwise take twice as long.
    """
    rest = iter(steps)
    while True:
        process, thread = time.process_time(), time.thread_time()
        try:
            result = next(rest)
        except StopIteration:
            return
        own = time.thread_time() - thread
        if time.process_time() - process - own > _BUSY * own:
            time.sleep(_REST * own)
        yield result
