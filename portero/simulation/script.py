"""What a script may say. docs/scripts.md is the guide."""

import difflib
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    WithJsonSchema,
    model_validator,
)

from portero.config.fields import Place, Section
from portero.config.settings import ChannelSettings, DecisionSettings, DialogueSettings, Route
from portero.dialogs.state import Outcome
from portero.ivr.prompts import prompt_ids

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "y": 365 * 86_400}
_BARE = ("repeat", "silence", "hang_up", "fault", "correct")
_MANNERS = ("interrupt", "voice", "manner")


@dataclass(frozen=True)
class _Like:
    """Text of a form, which an editor may take for a number."""

    pattern: str
    hint: str

    def __get_pydantic_core_schema__(self, source: type, handler: Any) -> Any:
        return AfterValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        return {"type": ["string", "integer"], "pattern": f"^({self.pattern})$"}

    def _check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(f"should be {self.hint}")
        return text


def _prompt_id(name: str) -> str:
    if (name := name.lower()) not in prompt_ids():
        close = difflib.get_close_matches(name, prompt_ids(), 1, 0)[0]
        raise ValueError(f'unknown prompt "{name}"; did you mean "{close}"?')
    return name


def _seconds(text: str) -> float:
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([smhdy])[a-z]*", str(text).lower())):
        raise ValueError("should be a time with its unit, such as 90s, 5m, 2h, 8d or 3y")
    return float(found[1]) * _UNITS[found[2]]


Digits = Annotated[str, _Like("[0-9]{1,12}", "up to 12 digits")]
Keys = Annotated[
    str,
    _Like(
        r"[0-9*# ]{1,40}|\$code|\$account#?", 'keys, $code or $account; put "#" and "*" in quotes'
    ),
]
Order = Annotated[
    str,
    _Like(
        "(code|reset-pin|add-occasion|unlock|suspend|resume|erase) [0-9]+",
        "code, reset-pin, add-occasion, unlock, suspend, resume or erase, then an account",
    ),
]
Words = Annotated[str, _Like(".{1,200}", "digits, words, or `name`")]


class Step(Section):
    expect: Annotated[str, AfterValidator(_prompt_id)] | None = Field(
        None, description="A prompt that Portero plays next."
    )
    press: Keys | None = Field(None, description="Keys.")
    say: Words | None = Field(None, description="Digits, or `name`.")
    play: Place | None = Field(None, description="An audio file.")
    repeat: bool = Field(False, description="Say the digits that were just prompted.")
    silence: bool = Field(False, description="Say nothing until Portero speaks again.")
    hang_up: bool = False
    wait: Annotated[float, BeforeValidator(_seconds), WithJsonSchema({"type": "string"})] | None = (
        Field(None, description="Move the site's clock on, by 90s, 5m or 8d, say.")
    )
    operator: Order | None = Field(None, description="Such as `unlock 1001`.")
    correct: bool = Field(False, description="Take back the PIN that was just said.")
    fault: bool = Field(False, description="Something breaks inside Portero.")

    interrupt: bool = Field(False, description="Answer while the prompt is still playing.")
    voice: str | None = Field(None, description="Another voice than the call's.")
    manner: Literal["quiet", "unsure", "replayed", "spliced"] | None = None

    _line: int = PrivateAttr(0)

    @model_validator(mode="before")
    @classmethod
    def _a_word_alone(cls, given: object) -> object:
        return {given.replace(" ", "_").lower(): True} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_thing(self) -> Self:
        if len([name for name in self._given() if name not in _MANNERS]) != 1:
            raise ValueError("a step does one thing; start each with its own dash")
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"enum": [name.replace("_", " ") for name in _BARE]}, handler(schema)]}

    @property
    def kind(self) -> str:
        return next(name for name in self._given() if name not in _MANNERS)

    @property
    def line(self) -> int:
        return self._line

    def _given(self) -> list[str]:
        return [name for name, value in self if value is not None and value is not False]


class ScriptedAccount(Section):
    number: Digits
    pin: Digits | None = Field(
        None, description="With a PIN it is enrolled already. Without, it has a code."
    )
    voice: str = "alto"
    phone: str = ""


class ScriptedCall(Section):
    name: str = ""
    voice: str | None = Field(
        None,
        description="alto, soprano, tenor, bass, or a folder of recordings. Else the account's.",
    )
    caller: str = Field("tester", alias="from", description="The caller's number.")
    dial: str | None = Field(None, description="The dialled number; the language, if left out.")
    patient: bool = Field(False, description="Answer again when misheard, as a person would.")
    transfer: Literal["works", "fails"] = "works"
    steps: list[Step] = Field(min_length=1, max_length=200)
    outcome: Outcome

    _line: int = PrivateAttr(0)

    @property
    def line(self) -> int:
        return self._line


class Script(Section):
    language: str = "en"
    channel: ChannelSettings = Field(default_factory=ChannelSettings)
    dialogue: DialogueSettings = Field(default_factory=DialogueSettings)
    decision: DecisionSettings = Field(default_factory=DecisionSettings)
    route: Route = Field(default_factory=Route)
    accounts: tuple[ScriptedAccount, ...] = ()
    calls: list[ScriptedCall] = Field(min_length=1)

    def voice_of(self, call: ScriptedCall) -> str:
        """Its own; or that of the account that it calls from or names; or the first account's."""
        length = self.dialogue.account_length or 0
        answers = [step.press or step.say or "" for step in call.steps]
        entered = [
            each.rstrip("#").replace(" ", "").zfill(length) for each in answers if len(each) > 1
        ]
        named = (
            each
            for entry in entered
            for each in self.accounts
            if each.number.zfill(length) == entry
        )
        tied = (each for each in self.accounts if each.phone == call.caller)
        return call.voice or next((each.voice for each in (*tied, *named, *self.accounts)), "alto")
