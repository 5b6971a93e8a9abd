"""How the engines use a process's cores and memory. Calls run side by side; one call does not."""

import ctypes
import platform
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from threadpoolctl import ThreadpoolController

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # glibc's malloc.h

turn: AbstractContextManager[object] = nullcontext()
"""Held during each step that needs megabytes."""


def keep_to_one() -> None:
    """For a server with a process for each core. Call it before any thread starts, and any fork.

    Threads then take turns and use one heap, so the memory for a step is needed only once. What a
    long utterance needed goes back to the system.
    """
    global turn
    turn = threading.RLock()
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        mallopt(_M_TRIM_THRESHOLD, 16 << 20)


class BlasLimit:
    """Keeps numpy's products to one thread, for as long as any thread is inside `held`.

    Ours are too small to gain from more, and the others would spin on every core between them.
    """

    def __init__(self) -> None:
        self._blas = ThreadpoolController().select(user_api="blas")
        self._lock, self._holders = threading.Lock(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._limit = self._blas.limit(limits=1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.restore_original_limits()
