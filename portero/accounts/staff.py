"""The people who sign in to the console, and the programs that hold API tokens."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, Self, TypeAlias

from pydantic import Field

from portero.accounts.keys import Damaged
from portero.accounts.layout import STAFF
from portero.accounts.record import Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.roles import Role
from portero.errors import BadInput, PorteroError

NAME = "[a-z0-9][a-z0-9._@-]{0,63}"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 15, 200  # NIST SP 800-63B-4, for a password used alone
_TOKEN = re.compile("portero_([0-9a-f]{24})_[0-9a-f]{48}")

Kind: TypeAlias = Literal["person", "token"]


class NoSuchStaffMember(PorteroError):
    def __init__(self, name: str) -> None:
        super().__init__(f"there is no operator or token {name!r}; see `portero operators list`")


class Hashed(Record):
    salt: bytes = Field(repr=False)
    digest: bytes = Field(repr=False)

    @classmethod
    def of(cls, secret: str, kind: Kind) -> Self:
        salt = secrets.token_bytes(16)
        return cls(salt=salt, digest=_digest(secret, salt, kind))

    def matches(self, secret: str, kind: Kind) -> bool:
        return hmac.compare_digest(_digest(secret, self.salt, kind), self.digest)


class StaffMember(Record):
    name: str
    kind: Kind
    role: Role
    created: float
    revoked: float | None = None
    temporary: bool = False
    """Whoever issued the password knows it, so it opens only the page that changes it."""
    secret: Hashed | None = Field(None, repr=False)
    """None once it is revoked, and after a restore until it is reset."""

    @property
    def state(self) -> Literal["active", "temporary password", "needs a reset", "revoked"]:
        if self.secret is None:
            return "revoked" if self.revoked else "needs a reset"
        return "temporary password" if self.temporary else "active"

    @property
    def signature(self) -> str:
        """How the audit trail names it. `operator NAME` is a user of the command line."""
        return f"{'staff' if self.kind == 'person' else 'token'} {self.name}"


class Staff:
    def __init__(self, repository: AccountRepository, by: str = "") -> None:
        self._repository, self._by = repository, by

    def __iter__(self) -> Iterator[StaffMember]:
        members = (
            StaffMember.model_validate_json(it) for _, it in self._repository.vault.items(STAFF)
        )
        return iter(sorted(members, key=lambda member: member.name))

    def get(self, name: str) -> StaffMember | None:
        return self._at(_id(name))

    def add(self, name: str, role: Role, kind: Kind) -> str:
        """Returns the token, or a temporary password. Neither can be read again."""
        if not re.fullmatch(NAME, name):
            raise BadInput("a name has up to 64 small letters, digits, and . _ - or @")
        _check_role(role, kind)
        secret = _new_secret(name, kind)
        hashed = Hashed.of(secret, kind)

        def add(transaction: Transaction) -> None:
            with suppress(Damaged):
                if transaction.entries.get(STAFF + _id(name)):
                    raise PorteroError(f"{name} is there already; a reset gives it a new secret")
            member = StaffMember(
                name=name, kind=kind, role=role, created=transaction.now, secret=hashed
            )
            _save(transaction, member.but(temporary=kind == "person"), "staff_added")

        self._repository.write(self._by, add)
        return secret

    def reset(self, name: str) -> str:
        """A new token or temporary password. The old one stops working, and so do its sessions."""
        kind = self._existing(name).kind
        secret = _new_secret(name, kind)
        hashed = Hashed.of(secret, kind)
        self._change(name, "staff_reset", secret=hashed, temporary=kind == "person", revoked=None)
        return secret

    def revoke(self, name: str) -> None:
        """The record stays, so that the name is not given to another and a restore leaves it."""
        self._change(name, "staff_revoked", secret=None, revoked=self._repository.clock())

    def set_role(self, name: str, role: Role) -> None:
        _check_role(role, self._existing(name).kind)
        self._change(name, "staff_role_changed", role=role)

    def change_password(self, member: StaffMember, password: str) -> StaffMember:
        """For a member who has just proved the old one."""
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise BadInput(f"a password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
        if len(set(password.lower().replace(member.name, ""))) < 6:
            raise BadInput("that password is too easy to guess; try a few unrelated words")
        hashed = Hashed.of(password, "person")

        def change(transaction: Transaction) -> StaffMember:
            if _read(transaction, member.name).secret != member.secret:
                raise PorteroError("your password has been reset or revoked meanwhile")
            return self._change(member.name, "password_changed", secret=hashed, temporary=False)

        return self._repository.write(self._by, change)

    def by_token(self, token: str) -> StaffMember | None:
        member = self._at(parts[1]) if (parts := _TOKEN.fullmatch(token)) else None
        secret = member.secret if member and member.kind == "token" else None
        return member if secret and secret.matches(token, "token") else None

    def by_password(self, name: str, password: str) -> StaffMember | None:
        """Takes as long whether or not there is such a person."""
        member = self.get(name)
        secret = member.secret if member and member.kind == "person" else None
        unmatchable = Hashed(salt=bytes(16), digest=b"")
        return member if (secret or unmatchable).matches(password, "person") else None

    def _at(self, id: str) -> StaffMember | None:
        value = self._repository.vault.get(STAFF + id)
        return StaffMember.model_validate_json(value) if value else None

    def _existing(self, name: str) -> StaffMember:
        return self._repository.write(self._by, lambda transaction: _read(transaction, name))

    def _change(self, name: str, event: str, **changes: object) -> StaffMember:
        return self._repository.write(
            self._by, lambda it: _save(it, _read(it, name).but(**changes), event)
        )


def restore(transaction: Transaction, value: bytes, *, keep_secret: bool) -> bool:
    """Take a backup's member, if the store lacks them. Returns whether they need a reset.

    The backup cannot know whether its secret was revoked or replaced afterwards.
    """
    saved = StaffMember.model_validate_json(value)
    try:
        member = _read(transaction, saved.name)
    except (NoSuchStaffMember, Damaged):
        member = saved.but(secret=None)
    if keep_secret and member.state == "needs a reset":
        member = member.but(secret=saved.secret, temporary=saved.temporary)
    transaction.entries.put(STAFF + _id(member.name), member.model_dump_json().encode())
    return member.state == "needs a reset"


def _read(transaction: Transaction, name: str) -> StaffMember:
    if (value := transaction.entries.get(STAFF + _id(name))) is None:
        raise NoSuchStaffMember(name)
    return StaffMember.model_validate_json(value)


def _save(transaction: Transaction, member: StaffMember, event: str) -> StaffMember:
    transaction.entries.put(STAFF + _id(member.name), member.model_dump_json().encode())
    transaction.note(event, "", name=member.name, kind=member.kind, role=member.role)
    return member


def _check_role(role: Role, kind: Kind) -> None:
    if role == "service" and kind == "person":
        raise BadInput("the role `service` is for a token: it has nothing to do in the console")


def _id(name: str) -> str:
    """A plain hash. An alias would change if a backup were restored into another store."""
    return hashlib.sha256(name.encode(errors="replace")).hexdigest()[:24]


def _new_secret(name: str, kind: Kind) -> str:
    if kind == "token":
        return f"portero_{_id(name)}_{secrets.token_hex(24)}"
    return "-".join(secrets.token_hex(2) for _ in range(6))


def _digest(secret: str, salt: bytes, kind: Kind) -> bytes:
    """A token is random and long, so a quick hash is enough. The cost of scrypt is OWASP's."""
    encoded = secret.encode(errors="replace")
    if kind == "token":
        return hmac.digest(salt, encoded, "sha256")
    return hashlib.scrypt(encoded, salt=salt, n=2**14, r=8, p=5, dklen=32)
