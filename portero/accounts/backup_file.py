"""A backup's file: a header, each entry as it is sealed, then their count. A JSON value a line."""

import base64
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from portero.accounts.keys import Damaged, Keyring
from portero.accounts.vault import FORMAT, OnDamage
from portero.errors import PorteroError
from portero.private_files import new_file

LONGEST_LINE = 32_000_000
"""Bytes."""
_MOST_DAMAGE = 10_000  # lines in a row; past that it is some other file


def write(path: Path, key_id: str, entries: Iterable[tuple[str, bytes]]) -> None:
    try:
        with new_file(path) as file:
            file.write(_line({"portero_backup": FORMAT, "key": key_id}))
            count = 0
            for key, sealed in entries:
                file.write(_line([key, base64.b64encode(sealed).decode()]))
                count += 1
            file.write(_line(count))
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None


def read(path: Path, keyring: Keyring, on_damage: OnDamage) -> Iterator[tuple[str, bytes]]:
    """The entries, opened. Raises, after the last of them, if the file is not whole."""
    try:
        with path.open("rb") as file:
            keyring.key(_key_id(path, file.readline(1000)), str(path))
            last_good = 0
            for count, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b"")):
                if line.strip() == b"%d" % count:
                    return
                if len(line) == LONGEST_LINE or count > last_good + _MOST_DAMAGE:
                    break
                try:
                    key, sealed = _entry(line)
                    value = keyring.open(key, sealed)
                except Damaged:
                    name = ascii(line[:100].partition(b",")[0].strip(b'["\n').decode("latin-1"))
                    on_damage(Damaged(f"{path}:{count + 2}: {name} is damaged, or lacks its key"))
                else:
                    last_good = count
                    yield key, value
    except OSError as error:
        raise PorteroError(f"{path}: {error.strerror}") from None
    raise PorteroError(f"{path}: not a whole backup; nothing was restored")


def _line(value: object) -> bytes:
    return f"{json.dumps(value)}\n".encode()


def _key_id(path: Path, line: bytes) -> str:
    match _parsed(line):
        case {"portero_backup": int(version)} if version > FORMAT:
            raise PorteroError(f"{path}: made by a newer Portero; upgrade to restore it")
        case {"portero_backup": int(), "key": str(key_id)} if key_id.isalnum():
            return key_id
    raise PorteroError(f"{path}: not a whole backup; nothing was restored")


def _entry(line: bytes) -> tuple[str, bytes]:
    # An entry has one comma. A line of millions would take long to parse, and much memory.
    match _parsed(line) if line.count(b",") < 10 else None:
        case [str(key), str(sealed)]:
            try:
                return key, base64.b64decode(sealed)
            except ValueError:
                pass
    raise Damaged


def _parsed(line: bytes) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
