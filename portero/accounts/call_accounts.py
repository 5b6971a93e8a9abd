"""What a call does to accounts. Each step checks again, in its own write, what it relies on."""

import secrets
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from typing import TypeVar

from portero.accounts import journal
from portero.accounts.account import Account, Enrolment, Purpose, Secret
from portero.accounts.lockout import Lockout
from portero.accounts.new_account import OPEN_RANGE
from portero.accounts.record import AuditEntry, Details, Record
from portero.accounts.repository import AccountRepository, Transaction
from portero.accounts.throttle import Throttle
from portero.errors import PorteroError

FINGERPRINTS = 120
"""How many of an owner's latest utterances are remembered, beside the enrolment's."""
CODE_ALERT = 10
"""So many wrong guesses of a code raise an alert. An owner seldom mistypes it so often."""

T = TypeVar("T")


class Penalty(IntEnum):
    """What a failed attempt costs the account, from the least to the most."""

    NONE = auto()
    FAILURE = auto()
    DOUBT = auto()
    ALERT = auto()


_LIKELY = {Penalty.DOUBT: "owner_on_a_bad_line", Penalty.ALERT: "impostor"}


class AttemptRecord(Record):
    """How an attempt found the account."""

    account: str = ""
    """Empty if there is no such account."""
    pin: Secret | None = None
    """Identifies the enrolment, so that one made during the attempt is not taken for it."""
    obstacle: str | None = None
    """The reason why it cannot succeed, whatever the caller says."""
    counted: Lockout | None = None
    """The lock-out just after the attempt was counted, if it was."""


class CallAccounts:
    def __init__(
        self,
        repository: AccountRepository,
        call_id: str,
        caller: str,
        address: str,
        context: Details,
        *,
        webhook: bool = False,
    ) -> None:
        """`context` is added to every entry of the audit trail."""
        self._repository, self.call_id, self._context = repository, call_id, context
        self._caller, self._webhook = caller, webhook
        self._throttle = Throttle(f"{caller}@{address}")

    def caller_alias(self) -> str:
        """Stands for the caller's number, if there is one."""
        return self._caller and self._repository.alias(self._caller)

    def delay(self) -> float:
        return self._write(self._throttle.delay)

    def check_code(self, number: str, digits: str) -> Purpose | None:
        def check(transaction: Transaction) -> Purpose | None:
            account = transaction.account(number)
            code = account.code if account and not account.suspended else None
            if code and code.is_live(transaction.now) and code.secret.matches(digits):
                return code.purpose
            self._audit(transaction, "bad_code", number if account else "")
            self._throttle.count_denial(transaction)
            if account and code:
                code = code.but(wrong_guesses=code.wrong_guesses + 1)
                transaction.save(account, account.but(code=code))
                if code.wrong_guesses == CODE_ALERT:
                    self._alert(
                        transaction, number, {"reason": "code_guessed", "likely": "impostor"}
                    )
            return None

        return self._write(check)

    def refuse_consent(self, number: str, notice: Details) -> None:
        self._write(lambda transaction: self._audit(transaction, "consent_refused", number, notice))

    def enrol(
        self, number: str, code: str | None, enrolment: Enrolment, notice: Details
    ) -> str | None:
        """Spend the code and keep the enrolment. A trusted program has no code.

        With no number, one is given out.
        """

        def keep(transaction: Transaction) -> str | None:
            now, before = transaction.now, transaction.account(number) if number else None
            if number and not (before and _allows(before, "enrol", code, now)):
                return None
            account = before or Account(number=_unused_number(transaction), open=True, created=now)
            # Only an operator's code may replace a voiceprint that the clock says is too old.
            if account.live_enrolment(now) or (account.enrolment and code is None):
                return None
            transaction.save(before, account.but(code=None, enrolment=enrolment, lockout=Lockout()))
            self._audit(transaction, "enrolled", account.number, {"consent": True} | notice)
            return account.number

        return self._write(keep)

    def begin(self, attempt: AttemptRecord, *, counts: bool) -> AttemptRecord:
        """Count an attempt at its start, so that hanging up or parallel calls gain nothing."""

        def count(transaction: Transaction) -> AttemptRecord:
            now, account = transaction.now, transaction.account(attempt.account)
            self._audit(transaction, "attempt", attempt.account if account else "")
            if account is None:
                return AttemptRecord(obstacle="no_account")
            if not is_same_enrolment(account, attempt):
                return attempt.but(obstacle="not_enrolled")
            if account.suspended or now < account.lockout.until:
                return attempt.but(obstacle="suspended" if account.suspended else "locked")
            if not counts:
                return attempt
            counted = account.lockout.counting(now)
            transaction.save(account, account.but(lockout=counted))
            return attempt.but(counted=counted)

        return self._write(count)

    def remember(self, attempt: AttemptRecord, fingerprint: bytes) -> None:
        """Keep it at once, so that a parallel call cannot use the same audio."""

        def keep(transaction: Transaction) -> None:
            if account := _unchanged(transaction, attempt):
                enrolment = _remembering(account, [fingerprint])
                transaction.save(account, account.but(enrolment=enrolment))

        self._write(keep)

    def grant(
        self,
        attempt: AttemptRecord,
        revise: Callable[[bytes], bytes],
        fingerprints: Sequence[bytes],
        details: Details,
        occasion_code: str | None = None,
    ) -> str | None:
        """Returns the reason, if the account no longer allows it. `revise` updates a voiceprint."""

        def settle(transaction: Transaction) -> str | None:
            now, account = transaction.now, _unchanged(transaction, attempt)
            if not (
                account and attempt.counted and _allows(account, "occasion", occasion_code, now)
            ):
                return "account_changed"
            until = account.lockout.until
            if now < until and until != attempt.counted.until:
                return "locked"  # by the failures of other calls
            enrolment = _remembering(account, fingerprints)
            enrolment = enrolment.but(voiceprint=revise(enrolment.voiceprint), last_used=now)
            after = account.but(enrolment=enrolment, lockout=account.lockout.after_grant())
            transaction.save(
                account, after.but(code=None, lockout=Lockout()) if occasion_code else after
            )
            event = "occasion_added" if occasion_code else "granted"
            self._audit(transaction, event, attempt.account, details)
            return None

        return self._write(settle)

    def deny(
        self,
        attempt: AttemptRecord,
        penalty: Penalty,
        fingerprints: Sequence[bytes],
        details: Details,
    ) -> None:
        def settle(transaction: Transaction) -> None:
            if account := _unchanged(transaction, attempt):
                lockout = _penalised(account.lockout, attempt, penalty, transaction.now)
                enrolment = _remembering(account, fingerprints)
                transaction.save(account, account.but(enrolment=enrolment, lockout=lockout))
            self._audit(transaction, "denied", attempt.account, details)
            if likely := _LIKELY.get(penalty):
                self._alert(transaction, attempt.account, details | {"likely": likely})
            self._throttle.count_denial(transaction)  # always, or the wait would tell the reason

        self._write(settle)

    def change_pin(
        self, granted: AttemptRecord, pin: str, code: str | None, fingerprints: Sequence[bytes]
    ) -> bool:
        """`code` is the reset code, if one stood in for the old PIN."""

        def change(transaction: Transaction) -> bool:
            account = _unchanged(transaction, granted)
            if not (account and _allows(account, "reset", code, transaction.now)):
                return False
            enrolment = _remembering(account, fingerprints).but(pin=Secret.of(pin))
            transaction.save(
                account, account.but(enrolment=enrolment, code=None, lockout=Lockout())
            )
            self._audit(transaction, "pin_changed", account.number, {"with_code": bool(code)})
            return True

        return self._write(change)

    def end(
        self, number: str, details: Details, outline: Sequence[tuple[float, str, str, str]]
    ) -> None:
        def note(transaction: Transaction) -> None:
            # A number that is no account may be a PIN, keyed at the wrong question.
            account = number if number and transaction.account(number) else ""
            entry = self._audit(transaction, "call_ended", account, details)
            journal.log_call(transaction, entry, self._caller, outline)
            if self._webhook:
                transaction.post(entry)

        self._write(note)

    def _alert(self, transaction: Transaction, number: str, details: Details) -> None:
        entry = self._audit(transaction, "alert", number, details)
        journal.log_alert(transaction, entry, self._caller)
        if self._webhook:
            transaction.post(entry)

    def _audit(
        self, transaction: Transaction, event: str, number: str, details: Details | None = None
    ) -> AuditEntry:
        return transaction.note(event, number, **(details or {}) | self._context)

    def _write(self, work: Callable[[Transaction], T]) -> T:
        return self._repository.write(self.call_id, work)


def is_same_enrolment(account: Account, attempt: AttemptRecord) -> bool:
    return account.enrolment is not None and account.enrolment.pin == attempt.pin


def _unchanged(transaction: Transaction, attempt: AttemptRecord) -> Account | None:
    account = transaction.account(attempt.account) if attempt.account else None
    return account if account and is_same_enrolment(account, attempt) else None


def _allows(account: Account, purpose: Purpose, digits: str | None, now: float) -> bool:
    """It is not suspended, and still has the code that the call used, if it used one."""
    code = account.code
    if account.suspended or digits is None:
        return not account.suspended
    return bool(
        code and code.purpose == purpose and now < code.expires and code.secret.matches(digits)
    )


def _penalised(lockout: Lockout, attempt: AttemptRecord, penalty: Penalty, now: float) -> Lockout:
    if attempt.obstacle:
        return lockout
    if penalty is Penalty.NONE:
        return lockout.refunding(attempt.counted, now) if attempt.counted else lockout
    lockout = lockout if attempt.counted else lockout.counting(now)
    if penalty is Penalty.DOUBT:
        return lockout.doubted(now)
    return lockout.alerted() if penalty is Penalty.ALERT else lockout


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
