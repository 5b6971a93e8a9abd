"""What an operator does to accounts."""

import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from portero.accounts import erasure
from portero.accounts.account import UNUSED_LIFE, Account, Code, Purpose, Secret
from portero.accounts.lockout import Lockout
from portero.accounts.record import DAY
from portero.accounts.repository import AccountRepository, Transaction
from portero.config.settings import Settings
from portero.errors import PorteroError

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

    def add(
        self, *accounts: NewAccount, deliver: Callable[[Sequence[str]], object] = lambda _: None
    ) -> Sequence[str]:
        """Add them all or none. Returns their enrolment codes.

        `deliver` gets the codes before anything is stored. If it fails, nothing is.
        """
        codes, delivered = [_new_code() for _ in accounts], False

        def add_all(transaction: Transaction) -> None:
            nonlocal delivered
            for new, digits in zip(accounts, codes, strict=True):
                self._add(transaction, new, digits)
            if not delivered:
                deliver(codes)
                delivered = True

        self._repository.write(self._name, add_all)
        return codes

    def code(self, number: str) -> str:
        """A new enrolment code, in place of any other."""

        def issue(transaction: Transaction) -> str:
            if (account := transaction.existing(number)).live_enrolment(transaction.now):
                raise PorteroError(
                    f"account {number} is enrolled already; use `accounts reset-pin` for a lost"
                    " PIN, or erase it to enrol another voice"
                )
            known = self._repository.site_time()
            if account.enrolment and not known.has_passed(account.enrolment.last_used, UNUSED_LIFE):
                raise PorteroError(f"account {number} is enrolled already. {known.doubt}".strip())
            return self._issue(transaction, account, account, "enrol")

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
        """Raises `Unfinished` if the record is gone and some of its traces are not, as yet."""
        erasure.erase(self._repository, self._settings, self._name, number, finish=False)
        erasure.resume(self._repository, self._settings, seconds=10)

    def _code_for_owner(self, number: str, purpose: Purpose) -> str:
        def issue(transaction: Transaction) -> str:
            if not (account := transaction.existing(number)).live_enrolment(transaction.now):
                raise PorteroError(
                    f"account {number} has no PIN yet; `accounts code` lets it enrol"
                )
            return self._issue(transaction, account, account, purpose)

        return self._repository.write(self._name, issue)

    def _add(self, transaction: Transaction, new: NewAccount, digits: str) -> str:
        try:
            number, phone = self._number(new.number), _phone(new.phone)
            before = transaction.account(number)
            if before and (before.open or before.state(transaction.now) != "erased"):
                raise PorteroError(
                    f"account {number} is there already; `accounts code` gives a new code"
                )
            account = Account(
                number=number,
                label=_label(new.label),
                phones=(phone,) if phone else (),
                created=transaction.now,
            )
            transaction.note("added", number)
            return self._issue(
                transaction,
                before,
                account.but(erased=before.erased if before else 0),
                "enrol",
                digits,
            )
        except PorteroError as error:
            raise type(error)(f"{new.where}: {error}") if new.where else error from None

    def _issue(
        self,
        transaction: Transaction,
        before: Account | None,
        account: Account,
        purpose: Purpose,
        digits: str = "",
    ) -> str:
        digits = digits or _new_code()
        expires = transaction.now + self._settings.store.code_days * DAY
        code = Code(purpose=purpose, secret=Secret.of(digits), expires=expires)
        transaction.save(before, account.but(code=code))
        transaction.note("code_issued", account.number, purpose=purpose)
        return digits

    def _number(self, number: str) -> str:
        if not re.fullmatch("[0-9]{1,12}", number) or number == "0":
            raise PorteroError(
                f"{number!r} is not an account number; use 1 to 12 digits, but not 0"
            )
        if self._settings.dialogue.open_enrolment and re.fullmatch("99[0-9]{6}", number):
            raise PorteroError(f"{number} is among the numbers kept for open enrolment, 99xxxxxx")
        return number


def _new_code() -> str:
    return f"{secrets.randbelow(10**10):010d}"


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
