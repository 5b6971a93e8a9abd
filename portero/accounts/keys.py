"""The sealing keys, kept in a file outside the store, and sealing with them."""

import hashlib
import os
import secrets
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from portero.errors import PorteroError
from portero.private_files import new_file

# A sealed value: the key's id, a nonce, then AES-256-GCM of the value, bound to its place.
_ID, _NONCE = 8, 12


class Damaged(PorteroError):
    """A sealed value is not what was written."""


class Keyring:
    """One key a line, in hexadecimal, the newest last."""

    def __init__(self, path: Path | None) -> None:
        """With no path, there is one key, in memory."""
        self.path = path
        self._keys = _by_id([secrets.token_bytes(32)]) if path is None else {}

    def newest(self) -> str:
        return list(self._load("this store"))[-1]

    def create(self) -> None:
        """Make the file, unless it is there."""
        if self.path and not self.path.exists():
            try:
                with new_file(self.path) as file:
                    file.write(f"{secrets.token_hex(32)}\n".encode())
            except FileExistsError:
                pass  # another process was first
            except OSError as error:
                raise PorteroError(f"{self.path}: {error.strerror}") from None

    def add(self) -> str:
        assert self.path
        self.newest()
        with self.path.open("a") as file:
            print(f"\n{secrets.token_hex(32)}", file=file, flush=True)
            os.fsync(file.fileno())
        return self.newest()

    def seal(self, key_id: str, place: str, value: bytes) -> bytes:
        nonce = secrets.token_bytes(_NONCE)
        sealed = self.key(key_id, place).encrypt(nonce, value, place.encode())
        return bytes.fromhex(key_id) + nonce + sealed

    def open(self, place: str, sealed: bytes) -> bytes:
        nonce, rest = sealed[_ID : _ID + _NONCE], sealed[_ID + _NONCE :]
        try:
            if not rest:
                raise InvalidTag
            return self.key(sealed[:_ID].hex(), place).decrypt(nonce, rest, place.encode())
        except (InvalidTag, ValueError):
            raise Damaged(f"{place} is damaged; restore it from a backup") from None

    def key(self, key_id: str, needed_by: str) -> AESGCM:
        if key_id not in self._keys and key_id not in self._load(needed_by):
            raise Damaged(
                f"{needed_by} needs the key {key_id}, which {self.path} does not have;"
                " put back the key file that it was sealed with, or else it is damaged"
            )
        return self._keys[key_id]

    def _load(self, needed_by: str) -> dict[str, AESGCM]:
        if self.path is None:
            return self._keys
        try:
            keys = _by_id([bytes.fromhex(line) for line in self.path.read_text().split()])
        except OSError as error:
            raise PorteroError(
                f"{self.path}: {error.strerror}. That is the key file of {needed_by}, which"
                " cannot be opened without it; put it back"
            ) from None
        except ValueError:
            keys = {}
        if not keys:
            raise PorteroError(f"{self.path}: not a key file; put back a good copy")
        self._keys = keys
        return keys


def _by_id(keys: list[bytes]) -> dict[str, AESGCM]:
    return {hashlib.sha256(key).digest()[:_ID].hex(): AESGCM(key) for key in keys}
