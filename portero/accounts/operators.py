"""What an operator does to accounts."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from portero.accounts.account import Account, Code, Purpose, Secret
from portero.accounts.erasure import erase
from portero.accounts.lockout import Lockout
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository, Transaction
from portero.config.settings import Settings
from portero.errors import PorteroError

CODE_LIFE = 7 * DAY
OPEN_RANGE = range(99_000_000, 100_000_000)
"""The numbers that open enrolment gives out."""


@dataclass(frozen=True)
class NewAccount:
    number: str
    label: str = ""
    phone: str = ""
    where: str = ""
    """Its file and line, if it is being imported."""


class Operator:
    def __init__(self, repository: AccountRepository, settings: Settings, name: str) -> None:
        self._repository, self._settings, self._name = repository, settings, name

    def add(self, *accounts: NewAccount) -> Sequence[str]:
        """Add them all or none. Returns their enrolment codes."""
        return self._repository.write(
            self._name, lambda transaction: [self._add(transaction, new) for new in accounts]
        )

    def code(self, number: str) -> str:
        """A new enrolment code, in place of any other."""

        def issue(transaction: Transaction) -> str:
            if (account := transaction.existing(number)).live_enrolment(transaction.now):
                raise PorteroError(
                    f"account {number} is enrolled already; use `accounts reset-pin` for a lost"
                    " PIN, or erase it to enrol another voice"
                )
            return _issue(transaction, account, account, "enrol")

        return self._repository.write(self._name, issue)

    def reset_pin(self, number: str) -> str:
        """A code with which the owner's voice can choose a new PIN."""
        return self._code_for_owner(number, "reset")

    def add_occasion(self, number: str) -> str:
        """A code with which an owner who is often refused adds a recording to their voiceprint."""
        return self._code_for_owner(number, "occasion")

    def unlock(self, number: str) -> None:
        def clear(transaction: Transaction) -> None:
            account = transaction.existing(number)
            transaction.save(account, account.but(lockout=Lockout()))
            transaction.note("unlocked", number)

        self._repository.write(self._name, clear)

    def erase(self, number: str) -> None:
        erase(self._repository, self._settings, self._name, number)

    def _code_for_owner(self, number: str, purpose: Purpose) -> str:
        def issue(transaction: Transaction) -> str:
            if not (account := transaction.existing(number)).live_enrolment(transaction.now):
                raise PorteroError(
                    f"account {number} has no PIN yet; `accounts code` lets it enrol"
                )
            return _issue(transaction, account, account, purpose)

        return self._repository.write(self._name, issue)

    def _add(self, transaction: Transaction, new: NewAccount) -> str:
        try:
            number, phone = self._number(new.number), _phone(new.phone)
            before = transaction.account(number)
            if before and (before.open or before.state(transaction.now) != "erased"):
                raise PorteroError(
                    f"account {number} is there already; `accounts code` gives a new code"
                )
            account = Account(
                number=number, label=_label(new.label), phone=phone, created=transaction.now
            )
            transaction.note("added", number)
            return _issue(
                transaction, before, account.but(erased=before.erased if before else 0), "enrol"
            )
        except PorteroError as error:
            raise type(error)(f"{new.where}: {error}") if new.where else error from None

    def _number(self, number: str) -> str:
        if not re.fullmatch("[0-9]{1,12}", number) or number == "0":
            raise PorteroError(
                f"{number!r} is not an account number; use 1 to 12 digits, but not 0"
            )
        if self._settings.dialogue.open_enrolment and re.fullmatch("99[0-9]{6}", number):
            raise PorteroError(f"{number} is among the numbers kept for open enrolment, 99xxxxxx")
        return number


def _label(written: str) -> str:
    label = " ".join(written.split())
    if len(label) > 200 or re.search(r"[\x00-\x1f\x7f-\x9f]", label):
        raise PorteroError("a label has up to 200 characters, and no control characters")
    return label


def _phone(written: str) -> str:
    phone = re.sub(r"[\s().-]", "", written)
    if phone and not re.fullmatch(r"\+?[0-9]{1,15}", phone):
        raise PorteroError(f"{written!r} is not a phone number; write it as +34911234567")
    return phone


def _issue(
    transaction: Transaction,
    before: Account | None,
    account: Account,
    purpose: Purpose,
) -> str:
    digits = f"{secrets.randbelow(10**10):010d}"
    code = Code(purpose=purpose, secret=Secret.of(digits), expires=transaction.now + CODE_LIFE)
    transaction.save(before, account.but(code=code))
    transaction.note("code_issued", account.number, purpose=purpose)
    return digits
