"""Who is signed in to the console. Sessions are in the store, so any host can serve them."""

import hashlib
import secrets
from contextlib import suppress

from pydantic import Field

from portero.accounts.keys import Damaged
from portero.accounts.layout import SESSIONS
from portero.accounts.record import Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.staff import Staff, StaffMember
from portero.accounts.vault import VaultTransaction

LIFE, IDLE = 12 * 3600, 3600  # seconds
_TOUCH = 300  # seconds between the writes that keep a session alive


class _Session(Record):
    name: str
    salt: bytes = Field(repr=False)
    """The password's salt at sign-in, so that a change, a reset or a revocation ends it."""
    began: float
    used: float

    def is_live(self, now: float) -> bool:
        return self.began - _TOUCH <= now < min(self.began + LIFE, self.used + IDLE)


def begin(repository: AccountRepository, member: StaffMember, address: str) -> str:
    """Returns the secret for the browser to keep."""
    assert member.secret
    secret, now = secrets.token_urlsafe(32), repository.clock()
    session = _Session(name=member.name, salt=member.secret.salt, began=now, used=now)

    def keep(transaction: Transaction) -> None:
        for key, value in repository.vault.items(SESSIONS):
            if not _Session.model_validate_json(value).is_live(now):
                transaction.entries.put(key, None)
        transaction.entries.put(_key(secret), session.model_dump_json().encode())
        transaction.note("signed_in", "", address=address)

    repository.write(member.signature, keep)
    return secret


def member_of(repository: AccountRepository, secret: str) -> StaffMember | None:
    """As the member is now, so a change of role holds from the next request."""
    key, now, value = _key(secret), repository.clock(), None
    with suppress(Damaged):
        value = repository.vault.get(key)
    if not (value and (session := _Session.model_validate_json(value)).is_live(now)):
        return None
    member = Staff(repository).get(session.name)
    if not (member and member.secret and member.secret.salt == session.salt):
        return None

    def touch(entries: VaultTransaction) -> None:
        if entries.get(key):
            entries.put(key, session.but(used=now).model_dump_json().encode())

    if now > session.used + _TOUCH:
        repository.vault.transact(touch)
    return member


def end(repository: AccountRepository, secret: str) -> None:
    repository.vault.delete(_key(secret))


def _key(secret: str) -> str:
    return SESSIONS + hashlib.sha256(secret.encode(errors="replace")).hexdigest()
