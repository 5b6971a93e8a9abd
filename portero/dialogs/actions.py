"""What comes out of a dialogue. Each action but `Say` and `HangUp` is answered by an event."""

from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Literal, NamedTuple, TypeAlias

LONGEST_ENTRY = 12
"""The digits in the longest account number."""


class Prompt(NamedTuple):
    language: str
    id: str


class Expect(Flag):
    NONE = 0
    NUMBER = auto()
    NAME = auto()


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
    dictation: bool = False
    """The prompts end in digits to repeat, so speech does not cut them off."""


@dataclass(frozen=True)
class Transfer:
    to: Literal["service", "agent"]


@dataclass(frozen=True)
class HangUp:
    pass


@dataclass(frozen=True)
class FindName:
    turn: int


@dataclass(frozen=True)
class CheckCode:
    account: str = field(repr=False)
    code: str = field(repr=False)


@dataclass(frozen=True)
class Verify:
    account: str = field(repr=False)
    pin: int | None
    """The turn in which the PIN was said. None when a reset code stands in for it."""
    answers: tuple[int, ...]
    last: bool
    """No more digits can be asked for, so doubt is a denial."""


@dataclass(frozen=True)
class CheckTake:
    """Is this the voice of the earlier takes, or of the account that was just verified?"""

    turn: int
    earlier: tuple[int, ...]


@dataclass(frozen=True)
class Enrol:
    account: str
    """Empty in an open enrolment."""
    code: str = field(repr=False)
    pin: str = field(repr=False)
    name: int
    takes: tuple[int, ...]
    language: str


@dataclass(frozen=True)
class ChangePin:
    pin: str = field(repr=False)
    takes: tuple[int, ...]


@dataclass(frozen=True)
class Erase:
    pass


Task: TypeAlias = FindName | CheckCode | Verify | CheckTake | Enrol | ChangePin | Erase
Action: TypeAlias = Say | Ask | Transfer | HangUp | Task
