"""A conversation's outline, for the back office. It has no digits in it."""

from typing import Literal, NamedTuple

from portero.accounts.record import Details
from portero.codecs.audio import Seconds
from portero.dialogs.actions import Ask, Say, Task, Verify
from portero.dialogs.events import Event, Heard, name_of

Kind = Literal["portero", "caller", "task", "verdict"]


class OutlineEntry(NamedTuple):
    time: Seconds
    step: str
    kind: Kind
    text: str


def of_prompts(action: Say | Ask) -> str:
    return " ".join(prompt.id for prompt in action.prompts if not prompt.digit)


def of_answer(event: Event) -> str:
    return "no_number" if isinstance(event, Heard) and not event.readings else name_of(event)


def of_task(task: Task, event: Event, details: Details) -> tuple[Kind, str]:
    if isinstance(task, Verify):
        return "verdict", f"{name_of(event)} {details['reason']}".strip()
    return "task", f"{type(task).__name__} {name_of(event)}"
