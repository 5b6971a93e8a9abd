"""What an operator does to accounts."""

import functools
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from portero.accounts import erasure
from portero.accounts.account import UNUSED_LIFE, Account, Code, Purpose, Secret
from portero.accounts.lockout import Lockout
from portero.accounts.new_account import NewAccount, checked_label, checked_phones
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository, Transaction
from portero.config.settings import Settings
from portero.errors import PorteroError

if TYPE_CHECKING:
    from portero.accounts.plans import Plan

__all__ = ["NewAccount", "Operator"]

# Accounts in one write. Calls wait behind it, and a call to any of the edited ones restarts it.
_CODES_AT_ONCE, _EDITS_AT_ONCE = 5000, 100


class Operator:
    def __init__(self, repository: AccountRepository, settings: Settings, name: str) -> None:
        self._repository, self._settings, self._name = repository, settings, name

    def number_of(self, typed: str) -> str:
        return self._repository.number_of(typed, self._settings.dialogue)

    def add(self, *accounts: NewAccount) -> Sequence[str]:
        """Add them all or none. Returns their enrolment codes."""
        checked = [new.checked(self._settings.dialogue) for new in accounts]
        return self._repository.write(
            self._name,
            lambda transaction: [self._add(transaction, new, _code()) for new in checked],
        )

    def edit(
        self, number: str, *, label: str | None = None, phones: Sequence[str] | None = None
    ) -> None:
        """Replace the label, or all the phones. What is None stays as it is."""
        number, changes = self.number_of(number), dict[str, object]()
        if label is not None:
            changes["label"] = checked_label(label)
        if phones is not None:
            changes["phones"] = checked_phones(phones, self._settings.dialogue.country)

        def edit(transaction: Transaction) -> None:
            if (account := _active(transaction, number)).is_blank:
                raise PorteroError(f"account {number} is erased; `accounts add` adds it again")
            _edit(transaction, account, changes)

        self._repository.write(self._name, edit)

    def suspend(self, number: str, reason: str = "") -> None:
        """Deny every call, and keep the account as it is. A code that it has is withdrawn."""
        self._set_suspended(self.number_of(number), True, reason)

    def resume(self, number: str, reason: str = "") -> None:
        self._set_suspended(self.number_of(number), False, reason)

    def code(self, number: str) -> str:
        """A new enrolment code, in place of any other."""
        number = self.number_of(number)
        return self._repository.write(
            self._name, lambda transaction: self._code_to_enrol(transaction, number, _code())
        )

    def reset_pin(self, number: str) -> str:
        """A code with which the owner's voice can choose a new PIN."""
        return self._code_for_owner(self.number_of(number), "reset")

    def add_occasion(self, number: str) -> str:
        """A code with which an owner who is often refused adds a recording to their voiceprint."""
        return self._code_for_owner(self.number_of(number), "occasion")

    def unlock(self, number: str) -> None:
        number = self.number_of(number)

        def clear(transaction: Transaction) -> None:
            account = _active(transaction, number)
            transaction.save(account, account.but(lockout=Lockout()))
            transaction.note("unlocked", number)

        self._repository.write(self._name, clear)

    def erase(self, number: str) -> None:
        """Raises `Unfinished` if the record is gone and some of its traces are not, as yet."""
        number = self.number_of(number)
        erasure.erase(self._repository, self._settings, self._name, number, finish=False)
        erasure.resume(self._repository, self._settings, seconds=10)

    def apply(
        self,
        plan: "Plan",
        deliver: Callable[[Mapping[str, str]], object],
        progress: Callable[[range], Iterable[int]] = iter,
    ) -> None:
        """`deliver` gets each account's code before anything is stored. If it fails, nothing is."""
        added, edited = {new.number: new for new in plan.added}, list(plan.edited)
        numbers = [*added, *plan.reissued]
        codes = {number: _code() for number in numbers}

        def issue(start: int, transaction: Transaction) -> None:
            for number in numbers[start : start + _CODES_AT_ONCE]:
                if number in added:
                    self._add(transaction, added[number], codes[number])
                else:
                    self._code_to_enrol(transaction, number, codes[number])

        def edit(start: int, transaction: Transaction) -> None:
            for account in map(transaction.existing, edited[start : start + _EDITS_AT_ONCE]):
                if not (account.is_blank or account.suspended):  # it may have changed since
                    _edit(transaction, account, plan.edited[account.number])

        deliver(codes)
        for start in progress(range(0, len(numbers), _CODES_AT_ONCE)):
            try:
                self._repository.write(self._name, functools.partial(issue, start))
            except PorteroError as error:
                raise type(error)(
                    f"{error}. {start} of the codes are stored; run it again for the others, and"
                    " send an account only the last code that was printed for it"
                ) from None
        for start in progress(range(0, len(edited), _EDITS_AT_ONCE)):
            self._repository.write(self._name, functools.partial(edit, start))

    def _set_suspended(self, number: str, suspended: bool, reason: str) -> None:
        details = {"reason": checked_label(reason, "reason")} if reason else {}

        def change(transaction: Transaction) -> None:
            if (account := transaction.existing(number)).suspended != suspended:
                transaction.save(account, account.but(suspended=suspended, code=None))
                transaction.note("suspended" if suspended else "resumed", number, **details)

        self._repository.write(self._name, change)

    def _add(self, transaction: Transaction, new: Account, digits: str) -> str:
        before = transaction.account(new.number)
        if before and (before.open or before.state(transaction.now) != "erased"):
            raise PorteroError(
                f"account {new.number} is there already; `accounts code` gives a new code"
            )
        transaction.note("added", new.number)
        account = new.but(created=transaction.now, erased=before.erased if before else 0)
        return self._issue(transaction, before, account, "enrol", digits)

    def _code_to_enrol(self, transaction: Transaction, number: str, digits: str) -> str:
        account = _active(transaction, number)
        if account.live_enrolment(transaction.now):
            raise PorteroError(
                f"account {number} is enrolled already; use `accounts reset-pin` for a lost"
                " PIN, or erase it to enrol another voice"
            )
        if account.enrolment:  # which the clock says has expired, and a new one would overwrite
            time = self._repository.site_time()
            if not time.has_passed(account.enrolment.last_used, UNUSED_LIFE):
                raise PorteroError(f"account {number} is enrolled already. {time.doubt}".strip())
        return self._issue(transaction, account, account, "enrol", digits)

    def _code_for_owner(self, number: str, purpose: Purpose) -> str:
        def issue(transaction: Transaction) -> str:
            if not (account := _active(transaction, number)).live_enrolment(transaction.now):
                raise PorteroError(
                    f"account {number} has no PIN yet; `accounts code` lets it enrol"
                )
            return self._issue(transaction, account, account, purpose, _code())

        return self._repository.write(self._name, issue)

    def _issue(
        self,
        transaction: Transaction,
        before: Account | None,
        account: Account,
        purpose: Purpose,
        digits: str,
    ) -> str:
        expires = transaction.now + self._settings.store.code_days * DAY
        code = Code(purpose=purpose, secret=Secret.of(digits), expires=expires)
        transaction.save(before, account.but(code=code))
        transaction.note("code_issued", account.number, purpose=purpose)
        return digits


def _code() -> str:
    return f"{secrets.randbelow(10**10):010d}"


def _active(transaction: Transaction, number: str) -> Account:
    if (account := transaction.existing(number)).suspended:
        raise PorteroError(f"account {number} is suspended; `accounts resume` it first")
    return account


def _edit(transaction: Transaction, account: Account, changes: Mapping[str, object]) -> None:
    """The trail outlives an erasure, so it names the fields and not their values."""
    if changed := [name for name, value in changes.items() if value != getattr(account, name)]:
        transaction.save(account, account.but(**changes))
        transaction.note("edited", account.number, changed=" ".join(changed))
