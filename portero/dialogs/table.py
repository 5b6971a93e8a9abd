"""The form of a dialogue's table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from portero.dialogs.actions import Action
from portero.dialogs.state import DialogueState, Outcome

SAME = "="
"""As a destination: ask the question again."""

Condition = Callable[[DialogueState], bool]
Effect = Callable[[DialogueState], None]


@dataclass(frozen=True, eq=False)
class Row:
    """Of the rows for a state and an event, the first whose condition holds is taken."""

    sources: str
    """States, with spaces between; `*` is all of them."""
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
    states: Mapping[str, Callable[[DialogueState], Sequence[Action]]]
    """What is done on entering each state."""
    rows: Sequence[Row]


def key(digit: str) -> Condition:
    return _named(f"key {digit}", lambda s: s.keys == digit)


def goal(name: str) -> Condition:
    return _named(f"to {name}", lambda s: s.goal == name)


def _named(name: str, condition: Condition) -> Condition:
    condition.__name__ = name
    return condition
