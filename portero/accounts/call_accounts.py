"""What a call does to accounts. Each step checks again, in its own write, what it relies on."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from portero.accounts.account import Account, Code, Enrolment, Purpose, Secret
from portero.accounts.lockout import Lockout
from portero.accounts.operators import OPEN_RANGE
from portero.accounts.record import AuditEntry, Details
from portero.accounts.repository import CALLS, SOURCES, AccountRepository, Transaction
from portero.errors import PorteroError

FINGERPRINTS = 120
"""Of an owner's latest utterances, beside those of the enrolment."""
# A source with more denials than this in the time is kept waiting, for longer with each.
_FREE_DENIALS, _DENIAL_MEMORY, _LONGEST_WAIT = 12, 600, 30

Culprit = Literal["stranger", "impostor", "unclear"]
T = TypeVar("T")


@dataclass(frozen=True)
class Attempt:
    account: str
    """Empty if there is no such account."""
    enrolment: Enrolment | None
    counted: Lockout | None
    """The lock-out just after this attempt was counted. None if it cannot succeed."""

    @property
    def obstacle(self) -> str | None:
        if self.counted:
            return None
        return "locked" if self.enrolment else "not_enrolled" if self.account else "no_account"


class CallAccounts:
    """One call's dealings with the book."""

    def __init__(
        self, repository: AccountRepository, call_id: str, source: str, *, webhook: bool = False
    ) -> None:
        self._repository, self._call_id, self._webhook = repository, call_id, webhook
        self._source = source

    def wait(self) -> float:
        """How long this call's source is kept waiting. Nobody is refused: numbers can be forged."""
        excess = self._write(self._denials) - _FREE_DENIALS
        return float(min(2 * excess, _LONGEST_WAIT)) if excess > 0 else 0

    def check_code(self, number: str, digits: str) -> Purpose | None:
        def check(transaction: Transaction) -> Purpose | None:
            account = transaction.account(number)
            code = account.code if account else None
            if code and code.is_live(transaction.now) and code.secret.matches(digits):
                return code.purpose
            if account and code:
                transaction.save(
                    account, account.but(code=code.but(wrong_guesses=code.wrong_guesses + 1))
                )
            transaction.note("bad_code", number if account else "")
            self._strike(transaction)
            return None

        return self._write(check)

    def enrol(self, number: str, code: str, enrolment: Enrolment) -> str | None:
        """Spend the code and keep the enrolment. With no number, one is given out."""

        def keep(transaction: Transaction) -> str | None:
            before = transaction.account(number) if number else None
            if number and not (before and _holds(before.code, "enrol", code, transaction.now)):
                return None
            account = before or Account(
                number=_unused_number(transaction), open=True, created=transaction.now
            )
            if account.live_enrolment(transaction.now):
                return None
            transaction.save(before, account.but(code=None, enrolment=enrolment, lockout=Lockout()))
            transaction.note("enrolled", account.number, language=enrolment.language, consent=True)
            return account.number

        return self._write(keep)

    def begin(self, number: str) -> Attempt:
        """Count an attempt before it is scored, so that hanging up gains nothing."""

        def count(transaction: Transaction) -> Attempt:
            account = transaction.account(number)
            enrolment = account.live_enrolment(transaction.now) if account else None
            transaction.note("attempt", number if account else "")
            if not (account and enrolment) or transaction.now < account.lockout.until:
                return Attempt(number if account else "", enrolment, None)
            lockout = account.lockout.counting(transaction.now)
            transaction.save(account, account.but(lockout=lockout))
            return Attempt(number, enrolment, lockout)

        return self._write(count)

    def grant(
        self, attempt: Attempt, voiceprint: bytes, fingerprints: Sequence[bytes], details: Details
    ) -> bool:
        """False if the PIN or the enrolment has changed since the attempt began."""

        def settle(transaction: Transaction) -> bool:
            if not attempt.counted or not (account := _unchanged(transaction, attempt)):
                return False
            enrolment = _remembering(account, fingerprints).but(
                voiceprint=voiceprint, last_used=transaction.now
            )
            lockout = account.lockout.after_grant()
            transaction.save(account, account.but(enrolment=enrolment, lockout=lockout))
            transaction.note("granted", attempt.account, **details)
            return True

        return self._write(settle)

    def deny(
        self,
        attempt: Attempt,
        who: Culprit,
        fingerprints: Sequence[bytes],
        details: Details,
    ) -> None:
        """A stranger had the wrong PIN and voice; an impostor had the PIN and the wrong voice."""

        def settle(transaction: Transaction) -> None:
            if account := _unchanged(transaction, attempt):
                lockout = account.lockout
                if attempt.counted and who == "stranger":
                    lockout = lockout.refunding(attempt.counted, transaction.now)
                elif attempt.counted and who == "impostor":
                    lockout = lockout.alerted()
                enrolment = _remembering(account, fingerprints)
                transaction.save(account, account.but(enrolment=enrolment, lockout=lockout))
            transaction.note("denied", attempt.account, **details)
            if who == "impostor":
                self._announce(transaction, transaction.note("alert", attempt.account, **details))
            self._strike(transaction)  # whatever the reason, or the wait would give the reason away

        self._write(settle)

    def change_pin(self, granted: Attempt, pin: str, code: str, prints: Sequence[bytes]) -> bool:
        """`code` is the reset code, if one stood in for the old PIN."""

        def change(transaction: Transaction) -> bool:
            account = _unchanged(transaction, granted)
            if not account or (code and not _holds(account.code, "reset", code, transaction.now)):
                return False
            enrolment = _remembering(account, prints).but(pin=Secret.of(pin))
            transaction.save(
                account, account.but(enrolment=enrolment, code=None, lockout=Lockout())
            )
            transaction.note("pin_changed", account.number, with_code=bool(code))
            return True

        return self._write(change)

    def end(self, number: str, outcome: str, details: Details) -> None:
        def note(transaction: Transaction) -> None:
            # A number that is no account may be a PIN, keyed at the wrong question.
            account = number if number and transaction.account(number) else ""
            entry = transaction.note("call_ended", account, outcome=outcome, **details)
            transaction.put(CALLS + self._call_id, entry)
            self._announce(transaction, entry)

        self._write(note)

    def _announce(self, transaction: Transaction, entry: AuditEntry) -> None:
        if self._webhook:
            transaction.post(entry)

    def _denials(self, transaction: Transaction) -> int:
        value = transaction.entries.get(SOURCES + self._repository.alias(self._source))
        last = AuditEntry.model_validate_json(value) if value else None
        return (
            int(last.details["count"] or 0)
            if last and transaction.now < last.time + _DENIAL_MEMORY
            else 0
        )

    def _strike(self, transaction: Transaction) -> None:
        details: Details = {"count": self._denials(transaction) + 1}
        entry = AuditEntry(time=transaction.now, event="denials", by=self._call_id, details=details)
        transaction.put(SOURCES + self._repository.alias(self._source), entry)

    def _write(self, work: Callable[[Transaction], T]) -> T:
        return self._repository.write(self._call_id, work)


def _holds(code: Code | None, purpose: str, digits: str, now: float) -> bool:
    return bool(
        code and code.purpose == purpose and now < code.expires and code.secret.matches(digits)
    )


def _unchanged(transaction: Transaction, attempt: Attempt) -> Account | None:
    """The account, if it still has the PIN that the attempt was checked against."""
    account = transaction.account(attempt.account) if attempt.account else None
    if account and account.enrolment and attempt.enrolment:
        return account if account.enrolment.pin == attempt.enrolment.pin else None
    return None


def _remembering(account: Account, fingerprints: Sequence[bytes]) -> Enrolment:
    assert account.enrolment
    latest = (*account.enrolment.fingerprints, *fingerprints)[-FINGERPRINTS:]
    return account.enrolment.but(fingerprints=latest)


def _unused_number(transaction: Transaction) -> str:
    """Records are never deleted, only blanked, so no number is given out twice."""
    for _ in range(1000):
        if transaction.account(number := str(secrets.choice(OPEN_RANGE))) is None:
            return number
    raise PorteroError("open enrolment has run out of account numbers")
