"""What goes into a dialogue. Digits stay out of every `repr`, and so out of logs."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TypeAlias


@dataclass(frozen=True)
class Keyed:
    keys: str = field(repr=False)


@dataclass(frozen=True)
class Heard:
    readings: tuple[str, ...] = field(repr=False)
    """The digits, best first. Empty if no number was heard."""
    flaw: str | None = None
    """Why it would not do as a take: too_quiet, too_loud or too_short."""


@dataclass(frozen=True)
class Found:
    account: str


class Signal(StrEnum):
    SILENCE = auto()
    RESTART = auto()
    CORRECTED = auto()
    """The caller went on speaking after the PIN, to take it back."""
    HANG_UP = auto()
    FAULT = auto()
    EXHAUSTED = auto()
    """Raised by the dialogue itself, when one question has gone wrong too often."""

    # The answers to tasks.
    DONE = auto()
    REFUSED = auto()
    RESET = auto()
    OCCASION = auto()
    """Like `RESET`, it says what a valid code is for."""
    GRANTED = auto()
    DENIED = auto()
    WATCHLISTED = auto()
    """A denial after which there is no other attempt."""
    DOUBT = auto()
    """No grant so far. It does not say why."""


Event: TypeAlias = Keyed | Heard | Found | Signal


def name_of(event: Event) -> str:
    return event.value if isinstance(event, Signal) else type(event).__name__.lower()
