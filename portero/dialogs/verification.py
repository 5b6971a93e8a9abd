"""The PIN, then random digits, then more of them if that was not enough.

Nothing is known of the account before `judge`, so nothing before it can give the account away.
"""

from portero.dialogs.actions import Verify
from portero.dialogs.state import (
    DialogueState,
    Outcome,
    draw_digits,
    keep_turn,
    no_number,
    other_digits,
)
from portero.dialogs.table import SAME, Row, Table, goal

ATTEMPTS = 3
UTTERANCES = 3
"""The most that one attempt asks for."""


def verify(s: DialogueState) -> Verify:
    said = len(s.turns) + (s.pin_turn is not None)
    return Verify(s.account, s.pin_turn, s.turns, last=said >= UTTERANCES)


def wrong_length(s: DialogueState) -> bool:
    return len(s.heard.readings[0]) != s.rules.pin_length


def pin_alone(s: DialogueState) -> bool:
    return s.goal == "enter" and s.rules.random_digits == "in-doubt"


def last_attempt(s: DialogueState) -> bool:
    return s.attempts + 1 >= ATTEMPTS


def account_was_spoken(s: DialogueState) -> bool:
    return s.account_was_spoken


def keep_pin_turn(s: DialogueState) -> None:
    s.pin_turn = s.heard.turn


def start_afresh(s: DialogueState) -> None:
    s.attempts, s.turns = s.attempts + 1, ()
    s.outcome = Outcome.INCOMPLETE
    s.misses.clear()


def deny(s: DialogueState) -> None:
    start_afresh(s)
    s.remarks.append("denied")
    s.outcome = Outcome.DENIED


TABLE = Table(
    "Verification",
    {
        "pin": lambda s: [s.ask_pin("ask_pin")],
        "digits": lambda s: [s.ask_to_repeat("repeat_more" if s.turns else "repeat")],
        "judge": lambda s: [verify(s)],
    },
    [
        Row("pin digits", "heard", SAME, no_number, retry="no_number"),
        Row("pin", "heard", SAME, wrong_length, retry="wrong_length"),
        Row("pin", "heard", "judge", pin_alone, do=[keep_pin_turn]),
        Row("pin", "heard", "digits", do=[keep_pin_turn, draw_digits]),
        Row("digits", "heard", SAME, other_digits, do=[draw_digits], retry="wrong_digits"),
        Row("digits", "heard", "judge", do=[keep_turn]),
        Row("judge", "doubt", "digits", do=[draw_digits]),
        Row("judge", "granted", "change_menu", goal("change"), do=[start_afresh]),
        Row("judge", "granted", "new_pin", goal("reset"), do=[start_afresh]),
        Row("judge", "granted", "service", say="granted", outcome=Outcome.GRANTED),
        Row("judge", "denied", "fallback", last_attempt, do=[deny]),
        Row("judge", "denied", "digits", goal("reset"), do=[deny, draw_digits]),
        Row("judge", "denied", "who", account_was_spoken, do=[deny]),
        Row("judge", "denied", "pin", do=[deny]),
    ],
)
