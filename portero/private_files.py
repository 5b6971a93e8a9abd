"""Files that only their owner may read, and that are never seen half written."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PARTIAL = ".partial"


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Raises `FileExistsError` rather than overwrite one."""
    with tempfile.NamedTemporaryFile(
        dir=path.parent, prefix=f".{path.name[:150]}.", suffix=_PARTIAL
    ) as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # tells `remove_abandoned` that its writer is alive
        yield file
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, path)
    with _opened(path.parent) as folder:
        os.fsync(folder)


def remove_abandoned(folder: Path, pattern: str = "*") -> None:
    """Remove what a killed process left of new files whose names match the pattern."""
    for partial in folder.glob(pattern + _PARTIAL):
        with suppress(OSError), partial.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if file.read(1):  # an empty one may be too new to have its lock
                partial.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lets one process at a time go on."""
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
