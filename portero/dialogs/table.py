"""The form of a dialogue's table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from portero.dialogs.actions import Action
from portero.dialogs.state import DialogueState, Goal, Outcome

SAME = "="
"""As a destination: ask the question again."""

Condition = Callable[[DialogueState], bool]
Effect = Callable[[DialogueState], None]


@dataclass(frozen=True, eq=False)
class Row:
    """Of the rows for a step and an event, the first whose condition holds is taken."""

    sources: str
    """Steps, with spaces between; `*` is all of them."""
    event: str
    destination: str
    when: Condition | None = None
    do: Sequence[Effect] = ()
    say: str | None = None
    retry: str | Callable[[DialogueState], str] | None = None
    """Says what was wrong, and counts against the caller's tries at this question."""
    outcome: Outcome | None = None

    @property
    def label(self) -> str:
        return f"{self.event}, {self.when.__name__.replace('_', ' ')}" if self.when else self.event

    def __str__(self) -> str:
        return f"{self.sources} → {self.destination} on {self.label}"


@dataclass(frozen=True)
class Table:
    title: str
    steps: Mapping[str, Callable[[DialogueState], Sequence[Action]]]
    """What is done on entering each step."""
    rows: Sequence[Row]
    scriptable: bool = True
    """Whether a script can reach its rows."""


def at_once(s: DialogueState) -> list[Action]:
    """For a step that only chooses the next one. The machine goes on with `done`."""
    return []


def key(digit: str) -> Condition:
    return _named(f"key {digit}", lambda s: s.keys == digit)


def goal(name: Goal) -> Condition:
    return _named(f"goal {name}", lambda s: s.goal == name)


def _named(name: str, condition: Condition) -> Condition:
    condition.__name__ = name
    return condition
