"""A conversation as the program that drives it sees it."""

from typing import Literal

from pydantic import Field

from portero.accounts.record import Record
from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Ask, Expect
from portero.dialogs.captions import caption


class Question(Record):
    kind: Literal["pin", "digits", "name"]
    digits: str | None = Field(description="What the caller is to repeat, if the kind is `digits`.")
    text: str = Field(description="The question, after the reason if it is being asked again.")


class ConversationView(Record):
    id: str
    ask: Question | None = Field(
        None, description="Null once there is an outcome, and for the menu."
    )
    outcome: str | None = Field(
        None,
        description="granted, denied, enrolled, pin_changed, incomplete or fault;"
        " after the menu, also erased or agent.",
    )
    token: str | None = Field(
        None, repr=False, description="A signed JWT, if the outcome is `granted`."
    )
    reference: str | None = None
    account: str | None = Field(
        None,
        exclude_if=lambda account: account is None,
        description="Only after the menu: the account that got in, enrolled or changed its PIN.",
    )


def question_of(ask: Ask, rules: DialogueSettings) -> Question:
    return Question(
        kind="digits" if ask.digits else "name" if ask.speech is Expect.NAME else "pin",
        digits=ask.digits,
        text=caption(ask.prompts, rules),
    )
