"""The tables, joined into one state machine."""

import logging
from functools import partial

from transitions import EventData, Machine

from portero.dialogs import enrolment, everywhere, new_pin, opening, pin_change, verification
from portero.dialogs.actions import Action
from portero.dialogs.events import Event, Signal, name_of
from portero.dialogs.memory import Memory
from portero.dialogs.table import Row

TRIES = 3
"""At any one question."""

TABLES = [
    everywhere.TABLE,  # first, so that its rows come before the others' catch-alls
    opening.TABLE,
    verification.TABLE,
    enrolment.TABLE,
    new_pin.TABLE,
    pin_change.TABLE,
]
_ON_ENTRY = {state: entry for table in TABLES for state, entry in table.states.items()}


class Dialogue:
    """One call's dialogue. Start it with `Signal.DONE`; it is over when it says `HangUp`."""

    def __init__(self, memory: Memory) -> None:
        memory.language = memory.route.language or memory.rules.languages[0]
        self.memory = memory
        self.taken: list[Row] = []

    def handle(self, event: Event) -> list[Action]:
        memory = self.memory
        self._fire(event)
        if max(memory.misses.values(), default=0) >= TRIES:
            memory.misses.clear()
            memory.remarks.clear()
            self._fire(Signal.EXHAUSTED)
        return list(_ON_ENTRY[memory.state](memory))

    def _fire(self, event: Event) -> None:
        self.memory.event = event
        _MACHINE.events[name_of(event)].trigger(self.memory, taken=self.taken)


def _holds(row: Row, data: EventData) -> bool:
    assert isinstance(data.model, Memory)
    return row.when is None or row.when(data.model)


def _take(row: Row, data: EventData) -> None:
    memory = data.model
    assert isinstance(memory, Memory)
    data.kwargs["taken"].append(row)
    for effect in row.do:
        effect(memory)
    if row.say:
        memory.remarks.append(row.say)
    if row.retry:
        memory.remarks.append(row.retry if isinstance(row.retry, str) else row.retry(memory))
        memory.misses[memory.state] += 1
    memory.outcome = row.outcome or memory.outcome


logging.getLogger("transitions").setLevel(logging.WARNING)
_MACHINE = Machine(
    model=[],
    states=list(_ON_ENTRY),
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
