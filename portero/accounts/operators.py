"""What an operator does to accounts."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from portero.accounts.book import Book, Page
from portero.accounts.erasure import erase
from portero.accounts.record import DAY, Account, Code, Lockout, Secret
from portero.config.errors import Refusal
from portero.config.settings import Settings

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
    def __init__(self, book: Book, settings: Settings, name: str) -> None:
        self._book, self._settings, self._name = book, settings, name

    def add(self, *accounts: NewAccount) -> Sequence[str]:
        """Add them all or none. Returns their enrolment codes."""
        return self._book.write(self._name, lambda page: [self._add(page, new) for new in accounts])

    def code(self, number: str) -> str:
        """A new enrolment code, in place of any other."""

        def issue(page: Page) -> str:
            if (account := page.existing(number)).live_enrolment(page.now):
                raise Refusal(
                    f"account {number} is enrolled already; use `accounts reset-pin` for a lost"
                    " PIN, or erase it to enrol another voice"
                )
            return _issue(page, account, account, "enrol")

        return self._book.write(self._name, issue)

    def reset_pin(self, number: str) -> str:
        """A code with which the owner's voice can choose a new PIN."""

        def issue(page: Page) -> str:
            if not (account := page.existing(number)).live_enrolment(page.now):
                raise Refusal(f"account {number} has no PIN yet; `accounts code` lets it enrol")
            return _issue(page, account, account, "reset")

        return self._book.write(self._name, issue)

    def unlock(self, number: str) -> None:
        def clear(page: Page) -> None:
            account = page.existing(number)
            page.save(account, account.but(lockout=Lockout()))
            page.note("unlocked", number)

        self._book.write(self._name, clear)

    def erase(self, number: str) -> None:
        erase(self._book, self._settings, self._name, number)

    def _add(self, page: Page, new: NewAccount) -> str:
        try:
            number, phone = self._number(new.number), _phone(new.phone)
            before = page.account(number)
            if before and (before.open or before.state(page.now) != "erased"):
                raise Refusal(
                    f"account {number} is there already; `accounts code` gives a new code"
                )
            account = Account(number=number, label=_label(new.label), phone=phone, created=page.now)
            page.note("added", number)
            return _issue(page, before, account.but(erased=before.erased if before else 0), "enrol")
        except Refusal as error:
            raise type(error)(f"{new.where}: {error}") if new.where else error from None

    def _number(self, number: str) -> str:
        if not re.fullmatch("[0-9]{1,12}", number) or number == "0":
            raise Refusal(f"{number!r} is not an account number; use 1 to 12 digits, but not 0")
        if self._settings.dialogue.open_enrolment and re.fullmatch("99[0-9]{6}", number):
            raise Refusal(f"{number} is among the numbers kept for open enrolment, 99xxxxxx")
        return number


def _label(written: str) -> str:
    label = " ".join(written.split())
    if len(label) > 200 or re.search(r"[\x00-\x1f\x7f-\x9f]", label):
        raise Refusal("a label has up to 200 characters, and no control characters")
    return label


def _phone(written: str) -> str:
    phone = re.sub(r"[\s().-]", "", written)
    if phone and not re.fullmatch(r"\+?[0-9]{1,15}", phone):
        raise Refusal(f"{written!r} is not a phone number; write it as +34911234567")
    return phone


def _issue(
    page: Page, before: Account | None, account: Account, purpose: Literal["enrol", "reset"]
) -> str:
    digits = f"{secrets.randbelow(10**10):010d}"
    code = Code(purpose=purpose, secret=Secret.of(digits), expires=page.now + CODE_LIFE)
    page.save(before, account.but(code=code))
    page.note("code_issued", account.number, purpose=purpose)
    return digits
