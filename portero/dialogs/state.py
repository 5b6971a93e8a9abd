"""What a dialogue knows: the site's rules, and what the caller has said so far."""

import secrets
import string
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Annotated, Literal

from pydantic import Field

from portero.config.settings import DialogueSettings, Purpose, Route
from portero.dialogs.actions import DIGIT_PROMPTS, LONGEST_ENTRY, Ask, Expect, Prompt, Say, VoiceUse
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


Goal = Purpose | Literal["reset", "occasion"]


@dataclass(repr=False)
class DialogueState:
    rules: DialogueSettings
    route: Route
    embedded: bool = False
    """One step of another program's flow: it has one attempt, and says no goodbye."""
    new_pin: str = ""
    draw: Annotated[Draw, Field(exclude=True)] = draw_secretly

    step: str = "ringing"
    last_question: str = ""
    event: Annotated[Event, Field(exclude=True)] = Signal.DONE
    outcome: Outcome = Outcome.INCOMPLETE
    language: str = ""
    goal: Goal = "verify"
    known_account: str = ""
    """Named by the program that started the call, or tied to the caller's number."""
    account: str = ""
    account_was_spoken: bool = False
    code: str = ""
    keyed_pin: str = ""
    prompted: str = ""
    """The random digits that the caller has been asked to repeat."""
    utterances: int = 0
    """How many the caller has given in this attempt, or as takes."""
    attempts: int = 0
    misses: Counter[str] = field(default_factory=Counter)
    """By step."""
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
        prompts, length = self.say(prompt).prompts, self.rules.pin_length
        return Ask(
            prompts,
            length if self.may_key_pin else LONGEST_ENTRY,
            Expect.NUMBER,
            length,
            voice=self._voice_use,
        )

    def ask_to_repeat(self, prompt: str) -> Ask:
        return Ask(
            self.say(prompt, *spelt(self.prompted)).prompts,
            speech=Expect.NUMBER,
            length=RANDOM_DIGITS,
            digits=self.prompted,
            voice=self._voice_use,
            barge_in=False,
        )

    @property
    def may_key_pin(self) -> bool:
        return self.rules.keypad_pin and self.step == "pin" and not self.embedded

    @property
    def _voice_use(self) -> VoiceUse:
        return "enrol" if self.goal in ("enrol", "occasion") else "check"


def spelt(digits: str) -> list[str]:
    return [DIGIT_PROMPTS[digit] for digit in digits]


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


def count_utterance(s: DialogueState) -> None:
    s.utterances += 1
