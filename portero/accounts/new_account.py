"""What an operator gives for an account, and the checks on it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from portero.accounts.account import Account
from portero.accounts.phones import stored_form
from portero.config.settings import DialogueSettings
from portero.errors import PorteroError

MOST_PHONES = 10
OPEN_RANGE = range(99_000_000, 100_000_000)
"""The numbers that open enrolment gives out."""


@dataclass(frozen=True)
class NewAccount:
    number: str
    label: str = ""
    phone: str = ""
    """In any usual spelling."""
    more_phones: tuple[str, ...] = ()

    def checked(self, dialogue: DialogueSettings) -> Account:
        """With no date of creation as yet."""
        if not re.fullmatch("[0-9]{1,12}", self.number) or self.number == "0":
            raise PorteroError(
                f"{self.number[:50]!r} is not an account number; use 1 to 12 digits, but not 0"
            )
        number = padded(self.number, dialogue)
        if dialogue.account_length and len(number) > dialogue.account_length:
            raise PorteroError(
                f"{number} has more digits than dialogue.account_length, {dialogue.account_length}"
            )
        if dialogue.open_enrolment and re.fullmatch("99[0-9]{6}", number):
            raise PorteroError(f"{number} is among the numbers kept for open enrolment, 99xxxxxx")
        phones = checked_phones((self.phone, *self.more_phones), dialogue.country)
        return Account(number=number, label=checked_label(self.label), phones=phones, created=0)


def padded(number: str, dialogue: DialogueSettings) -> str:
    """With the leading zeros that callers and spreadsheets leave out, if there is a set length."""
    return number.zfill(dialogue.account_length or 0)


def checked_label(written: str, name: str = "label") -> str:
    label = " ".join(written.split())
    if len(label) > 200 or re.search(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", label):
        raise PorteroError(f"a {name} has up to 200 characters, and no control characters")
    return label


def checked_phones(written: Iterable[str], country: str | None) -> tuple[str, ...]:
    phones = dict.fromkeys(stored_form(each, country) for each in written if each.strip())
    if len(phones) > MOST_PHONES:
        raise PorteroError(f"an account has up to {MOST_PHONES} phones")
    return tuple(phones)
