"""What a trusted program asks for when it starts a conversation, and the checks on that."""

import re
from dataclasses import dataclass, field
from typing import Literal

from portero.accounts.account import Account
from portero.accounts.repository import Transaction
from portero.auth.call_info import LONGEST_REFERENCE
from portero.auth.progress import Progress
from portero.config.settings import Route, Settings
from portero.dialogs.new_pin import is_weak
from portero.dialogs.state import DialogueState
from portero.errors import BadInput


@dataclass(frozen=True)
class Request:
    purpose: Literal["verify", "enrol", "change_pin", "add_occasion"]
    account: str
    pin: str | None = field(default=None, repr=False)
    """The new PIN, for `enrol` and `change_pin`."""
    consent: str | None = None
    """For `enrol`: your name for the terms that the person agreed to."""
    code: str | None = field(default=None, repr=False)
    """For `add_occasion`: the code from an operator."""
    language: str | None = None
    reference: str | None = None

    def beginning(
        self, settings: Settings, transaction: Transaction
    ) -> tuple[DialogueState, Progress]:
        """Raises `BadInput`, or `NoSuchAccount` for an enrolment."""
        if self.pin is not None:
            self._check_pin(self.pin, settings.dialogue.pin_length)
        if self.purpose == "enrol" and transaction.existing(self.account).enrolment:
            raise BadInput(
                f"account {self.account} is enrolled already; erase it to enrol another voice"
            )
        if self.code and not _has_occasion_code(
            transaction.existing(self.account), self.code, transaction.now
        ):
            raise BadInput(
                "that code is not valid for that account; `accounts add-occasion` gives one"
            )
        if self.purpose == "enrol" and transaction.existing(self.account).suspended:
            raise BadInput(f"account {self.account} is suspended; resume it first")
        route = Route(
            purpose="enrol" if self.purpose == "add_occasion" else self.purpose,
            language=self._language(settings),
        )
        state = DialogueState(
            settings.dialogue, route, embedded=True, new_pin=self.pin or "", code=self.code or ""
        )
        return state, Progress(consent=self.consent)

    def check_fields(self) -> None:
        needed = {"enrol": ("pin", "consent"), "change_pin": ("pin",), "add_occasion": ("code",)}
        for name in ("account", "pin", "consent", "code", "language", "reference"):
            value = getattr(self, name)
            if value is not None and not (
                isinstance(value, str) and value.isprintable() and len(value) <= LONGEST_REFERENCE
            ):
                raise BadInput(
                    f"{name} should be a string of up to {LONGEST_REFERENCE} printable characters"
                )
        for name in ("pin", "consent", "code"):
            if name in needed.get(self.purpose, ()) and not getattr(self, name):
                raise BadInput(f"{self.purpose} needs {name}")
            if name not in needed.get(self.purpose, ()) and getattr(self, name) is not None:
                raise BadInput(f"{self.purpose} takes no {name}; leave it out")
        if not re.fullmatch("[0-9]{1,12}", self.account or ""):
            raise BadInput("account should be 1 to 12 digits")

    def _check_pin(self, pin: str, length: int) -> None:
        if not re.fullmatch(f"[0-9]{{{length}}}", pin):
            raise BadInput(f"a PIN has {length} digits at this site")
        if is_weak(pin, self.account):
            raise BadInput(
                "that PIN is too easy to guess: avoid runs, repeats and the account number"
            )

    def _language(self, settings: Settings) -> str:
        rules = settings.dialogue
        code = (self.language or settings.route.language or rules.languages[0]).lower()
        if code not in settings.languages:
            raise BadInput(
                f'the site has no language "{code}"; choose from {", ".join(rules.languages)}'
            )
        return code


def _has_occasion_code(account: Account, digits: str, now: float) -> bool:
    code = account.code
    return bool(
        code and code.purpose == "occasion" and code.is_live(now) and code.secret.matches(digits)
    )
