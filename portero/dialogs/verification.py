"""The PIN, then random digits, then more of them if that was not enough.

Nothing is known of the account before `judge`, so nothing before it can give the account away.
"""

from portero.dialogs.actions import Verify
from portero.dialogs.memory import Memory, Outcome, draw_digits, keep_turn, no_number, other_digits
from portero.dialogs.table import SAME, Row, Table, goal

ATTEMPTS = 3
UTTERANCES = 3
"""The most that one attempt asks for."""


def verify(m: Memory) -> Verify:
    said = len(m.turns) + (m.pin_turn is not None)
    return Verify(m.account, m.pin_turn, m.turns, last=said >= UTTERANCES)


def wrong_length(m: Memory) -> bool:
    return len(m.heard.readings[0]) != m.rules.pin_length


def pin_alone(m: Memory) -> bool:
    return m.goal == "enter" and m.rules.random_digits == "in-doubt"


def last_attempt(m: Memory) -> bool:
    return m.attempts + 1 >= ATTEMPTS


def account_was_spoken(m: Memory) -> bool:
    return m.account_was_spoken


def keep_pin_turn(m: Memory) -> None:
    m.pin_turn = m.heard.turn


def start_afresh(m: Memory) -> None:
    m.attempts, m.turns = m.attempts + 1, ()
    m.outcome = Outcome.INCOMPLETE
    m.misses.clear()


def deny(m: Memory) -> None:
    start_afresh(m)
    m.remarks.append("denied")
    m.outcome = Outcome.DENIED


TABLE = Table(
    "Verification",
    {
        "pin": lambda m: [m.ask_pin("ask_pin")],
        "digits": lambda m: [m.ask_to_repeat("repeat_more" if m.turns else "repeat")],
        "judge": lambda m: [verify(m)],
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
