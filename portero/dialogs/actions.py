"""What comes out of a dialogue: actions for the line, and tasks for the authenticator.

A task that needs speech is about the utterance that was just heard.
"""

import string
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Literal, NamedTuple, TypeAlias

LONGEST_ENTRY = 12
"""The digits in the longest account number."""
DIGIT_PROMPTS = {digit: f"digit_{digit}" for digit in string.digits}
"""The id of the prompt that says each digit."""
_DIGITS = {prompt: digit for digit, prompt in DIGIT_PROMPTS.items()}


class Prompt(NamedTuple):
    language: str
    id: str

    @property
    def digit(self) -> str:
        """Empty for a prompt that is not a digit."""
        return _DIGITS.get(self.id, "")


def digits_in(prompts: Iterable[Prompt]) -> str:
    return "".join(prompt.digit for prompt in prompts)


class Expect(Flag):
    NONE = 0
    NUMBER = auto()
    NAME = auto()


VoiceUse: TypeAlias = Literal["check", "enrol"]


@dataclass(frozen=True)
class Say:
    prompts: tuple[Prompt, ...]


@dataclass(frozen=True)
class Ask:
    """Play the prompts and wait for keys or speech."""

    prompts: tuple[Prompt, ...] = field(repr=False)
    keys: int = LONGEST_ENTRY
    """So many keys end the entry, as do `#` and a pause."""
    speech: Expect = Expect.NONE
    length: int | None = None
    """The digits in a spoken number, if known."""
    digits: str | None = field(default=None, repr=False)
    """The random digits that the prompts end with, for the caller to repeat."""
    voice: VoiceUse | None = None
    """What the voice in the answer is needed for."""
    barge_in: bool = True
    """Whether keys and speech may cut the prompts short."""
    correctable: bool = False
    """Whether it follows a spoken PIN, which the caller may still take back."""


@dataclass(frozen=True)
class Transfer:
    to: Literal["service", "agent"]


@dataclass(frozen=True)
class HangUp:
    pass


@dataclass(frozen=True)
class FindName:
    pass


@dataclass(frozen=True)
class CheckCode:
    account: str = field(repr=False)
    code: str = field(repr=False)


@dataclass(frozen=True)
class OpenAttempt:
    """Count the attempt, unless it is open already. No event answers this task.

    It follows the question, so that the time it takes cannot tell the caller about the account.
    """

    account: str = field(repr=False)
    keyed_pin: str = field(repr=False)
    """Empty if the PIN was spoken, or a code stands in for it."""


@dataclass(frozen=True)
class WithdrawPin:
    """The caller will say the PIN again, in the same attempt. No event answers this task."""


@dataclass(frozen=True)
class Verify:
    account: str = field(repr=False)
    last: bool
    """No more digits can be asked for, so doubt is a denial."""
    enough: bool
    """The caller has said enough for a grant."""


@dataclass(frozen=True)
class RefuseConsent:
    account: str
    language: str


@dataclass(frozen=True)
class KeepName:
    pass


@dataclass(frozen=True)
class CheckTake:
    """Keep the take, if it is in the voice of the earlier ones or of the verified account."""


@dataclass(frozen=True)
class Enrol:
    account: str
    """Empty in an open enrolment."""
    pin: str = field(repr=False)
    language: str


@dataclass(frozen=True)
class ChangePin:
    pin: str = field(repr=False)


@dataclass(frozen=True)
class Erase:
    pass


Task: TypeAlias = (
    FindName
    | CheckCode
    | OpenAttempt
    | WithdrawPin
    | Verify
    | RefuseConsent
    | KeepName
    | CheckTake
    | Enrol
    | ChangePin
    | Erase
)
Action: TypeAlias = Say | Ask | Transfer | HangUp | Task
