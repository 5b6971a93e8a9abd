"""What a dialogue knows: the site's rules, and what the caller has said so far."""

import secrets
import string
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Literal

from portero.config.settings import DialogueSettings, Route
from portero.dialogs.actions import LONGEST_ENTRY, Ask, Expect, Prompt, Say
from portero.dialogs.events import Event, Found, Heard, Keyed, Signal

RANDOM_DIGITS = 5

Draw = Callable[[str], str]
"""Picks the digits for a caller to repeat, out of those given."""


def draw_secretly(digits: str) -> str:
    return "".join(secrets.SystemRandom().sample(digits, RANDOM_DIGITS))


class Outcome(StrEnum):
    GRANTED = auto()
    DENIED = auto()
    ENROLLED = auto()
    PIN_CHANGED = auto()
    ERASED = auto()
    AGENT = auto()
    """The caller asked for one."""
    INCOMPLETE = auto()
    """The caller hung up, declined, or could not be understood."""
    FAULT = auto()


@dataclass(repr=False)
class DialogueState:
    rules: DialogueSettings
    route: Route
    tied_account: str = ""
    """The account that the operator has tied to the caller's number."""
    draw: Draw = draw_secretly

    state: str = "ringing"
    event: Event = Signal.DONE
    outcome: Outcome = Outcome.INCOMPLETE
    language: str = ""
    goal: Literal["enter", "enrol", "change", "reset"] = "enter"
    account: str = ""
    account_was_spoken: bool = False
    code: str = ""
    new_pin: str = ""
    name_turn: int = 0
    pin_turn: int | None = None
    prompted: str = ""
    turns: tuple[int, ...] = ()
    """The answers of this attempt, or the takes so far."""
    attempts: int = 0
    misses: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)
    """Prompts to say before the next question."""

    @property
    def keys(self) -> str:
        assert isinstance(self.event, Keyed)
        return self.event.keys

    @property
    def heard(self) -> Heard:
        assert isinstance(self.event, Heard)
        return self.event

    @property
    def found(self) -> str:
        assert isinstance(self.event, Found)
        return self.event.account

    def say(self, *ids: str) -> Say:
        said, self.remarks = [*self.remarks, *filter(None, ids)], []
        return Say(tuple(Prompt(self.language, each) for each in said))

    def ask_keys(self, *ids: str, count: int = LONGEST_ENTRY) -> Ask:
        return Ask(self.say(*ids).prompts, keys=count)

    def ask_speech(self, prompt: str, speech: Expect) -> Ask:
        return Ask(self.say(prompt).prompts, speech=speech)

    def ask_pin(self, prompt: str) -> Ask:
        return Ask(self.say(prompt).prompts, speech=Expect.NUMBER, length=self.rules.pin_length)

    def ask_to_repeat(self, prompt: str) -> Ask:
        prompts = self.say(prompt, *spelt(self.prompted)).prompts
        return Ask(prompts, speech=Expect.NUMBER, length=RANDOM_DIGITS, dictation=True)


def spelt(digits: str) -> list[str]:
    return [f"digit_{digit}" for digit in digits]


# Conditions and effects that several tables use.


def no_number(s: DialogueState) -> bool:
    return not s.heard.readings


def flawed(s: DialogueState) -> bool:
    return s.heard.flaw is not None


def the_flaw(s: DialogueState) -> str:
    return str(s.heard.flaw)


def other_digits(s: DialogueState) -> bool:
    return s.prompted not in s.heard.readings


def draw_digits(s: DialogueState) -> None:
    s.prompted = s.draw(string.digits)


def keep_turn(s: DialogueState) -> None:
    s.turns += (s.heard.turn,)
