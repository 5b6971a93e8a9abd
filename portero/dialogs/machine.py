"""The tables, joined into one state machine."""

import logging
from functools import partial

from transitions import EventData, Machine

from portero.dialogs import (
    embedded,
    enrolment,
    everywhere,
    new_pin,
    opening,
    pin_change,
    verification,
    watchlist,
)
from portero.dialogs.actions import Action, Ask
from portero.dialogs.events import Event, Signal, name_of
from portero.dialogs.state import DialogueState, Outcome
from portero.dialogs.table import Row

TRIES = 3
"""At any one question."""

TABLES = [
    everywhere.TABLE,  # these two come first, so that their rows come before the general ones
    embedded.TABLE,
    opening.TABLE,
    verification.TABLE,
    enrolment.TABLE,
    new_pin.TABLE,
    pin_change.TABLE,
    watchlist.TABLE,
]
_ON_ENTRY = {step: entry for table in TABLES for step, entry in table.steps.items()}


class Dialogue:
    """One call's dialogue. It is over when it says `HangUp`.

    Start it with `Found` if the account is known, and otherwise with `Signal.DONE`.
    """

    def __init__(self, state: DialogueState) -> None:
        self._state = state
        state.language = state.language or state.route.language or state.rules.languages[0]
        self.taken: list[Row] = []

    @property
    def outcome(self) -> Outcome:
        return self._state.outcome

    @property
    def language(self) -> str:
        return self._state.language

    @property
    def account(self) -> str:
        """As the caller gave it. There may be no such account."""
        return self._state.account

    @property
    def step(self) -> str:
        return self._state.step

    @property
    def last_question(self) -> str:
        return self._state.last_question

    def handle(self, event: Event) -> list[Action]:
        state = self._state
        self._fire(event)
        if max(state.misses.values(), default=0) >= TRIES:
            state.misses.clear()
            state.remarks.clear()
            self._fire(Signal.EXHAUSTED)
        actions = list(_ON_ENTRY[state.step](state))
        if any(isinstance(action, Ask) for action in actions):
            state.last_question = state.step
        return actions or self.handle(Signal.DONE)

    def _fire(self, event: Event) -> None:
        self._state.event = event
        _MACHINE.events[name_of(event)].trigger(self._state, taken=self.taken)


def _holds(row: Row, data: EventData) -> bool:
    assert isinstance(data.model, DialogueState)
    return row.when is None or row.when(data.model)


def _take(row: Row, data: EventData) -> None:
    state = data.model
    assert isinstance(state, DialogueState)
    data.kwargs["taken"].append(row)
    for effect in row.do:
        effect(state)
    if row.say:
        state.remarks.append(row.say)
    if row.retry:
        state.remarks.append(row.retry if isinstance(row.retry, str) else row.retry(state))
        state.misses[state.step] += 1
    state.outcome = row.outcome or state.outcome


logging.getLogger("transitions").setLevel(logging.WARNING)
_MACHINE = Machine(
    model=[],
    states=list(_ON_ENTRY),
    model_attribute="step",
    initial="ringing",
    auto_transitions=False,
    send_event=True,
    transitions=[
        {
            "trigger": row.event,
            "source": list(_ON_ENTRY) if row.sources == "*" else row.sources.split(),
            "dest": row.destination,
            "conditions": partial(_holds, row),
            "before": partial(_take, row),
        }
        for table in TABLES
        for row in table.rows
    ],
)
