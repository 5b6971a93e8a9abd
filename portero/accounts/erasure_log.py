"""erasures.txt: the erasures that this host made. It outlives the store, so a restore heeds it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from portero.errors import PorteroError

_LINE = re.compile(r"([0-9]{1,12})\s+([0-9]{1,20}(?:\.[0-9]+)?)")
_LONGEST_LINE = 200


class ErasureLog:
    """A line for each erasure: the account, and its record's `changed` just after."""

    def __init__(self, home: Path | None) -> None:
        self._path = home / "erasures.txt" if home else None

    def add(self, erasures: dict[str, float]) -> None:
        if not (self._path and erasures):
            return
        descriptor = os.open(self._path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        with os.fdopen(descriptor, "ab", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            lines = "".join(f"{number} {when}\n" for number, when in erasures.items()).encode()
            if size and os.pread(descriptor, 1, size - 1) != b"\n":
                lines = b"\n" + lines
            if file.write(lines) != len(lines):
                file.truncate(size)  # half a line would stop a restore
                raise PorteroError(f"{self._path}: the disk is full")
            os.fsync(descriptor)

    def make_private(self) -> None:
        """Format 1 let others read it."""
        if self._path:
            with suppress(OSError):
                self._path.chmod(0o600)

    def read(self) -> dict[str, float]:
        erased: dict[str, float] = {}
        if not (self._path and self._path.exists()):
            return erased
        with self._path.open(encoding="utf-8-sig", errors="replace") as file:
            for count, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if found := _LINE.fullmatch(line.strip()):
                    erased[found[1]] = max(float(found[2]), erased.get(found[1], 0))
                elif line.strip():
                    raise PorteroError(
                        f"{self._path}:{count}: should be an account and a time, such as"
                        " `1001 1798761600`; mend that line, or delete it"
                    )
        return erased
