"""Files that only their owner may read, and that are never seen half written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Raises `FileExistsError` rather than overwrite one."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
        os.link(file.name, path)
