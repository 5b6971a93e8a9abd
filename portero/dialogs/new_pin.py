"""Choosing a PIN, in an enrolment or a change: keyed twice, then spoken three times."""

import itertools

from portero.dialogs.actions import CheckTake
from portero.dialogs.state import (
    DialogueState,
    count_utterance,
    draw_digits,
    flawed,
    no_number,
    the_flaw,
)
from portero.dialogs.table import SAME, Row, Table, goal

TAKES = 3


def is_weak(pin: str, account: str) -> bool:
    """A run (345678, 210987), a repeat (777777, 121212, 481481, 112233), or the account number."""
    steps = {(int(b) - int(a)) % 10 for a, b in itertools.pairwise(pin)}
    repeats = pin in (pin + pin)[1:-1] or len(set(pin)) <= 2 or pin[::2] == pin[1::2]
    from_account = pin in account or (len(account) >= 4 and account in pin)
    return steps in ({1}, {9}) or repeats or from_account


def wrong_length(s: DialogueState) -> bool:
    return len(s.keys) != s.rules.pin_length


def weak(s: DialogueState) -> bool:
    return is_weak(s.keys, s.account)


def the_same(s: DialogueState) -> bool:
    return s.keys == s.new_pin


def not_the_pin(s: DialogueState) -> bool:
    return s.new_pin not in s.heard.readings


def takes_to_go(s: DialogueState) -> bool:
    return s.utterances + 1 < TAKES


def keep_pin(s: DialogueState) -> None:
    s.new_pin = s.keys


def clear_misses(s: DialogueState) -> None:
    s.misses.clear()


TABLE = Table(
    "A new PIN",
    {
        "new_pin": lambda s: [
            s.ask_keys(f"key_pin_{s.rules.pin_length}", count=s.rules.pin_length)
        ],
        "confirm_pin": lambda s: [s.ask_keys("key_again", count=s.rules.pin_length)],
        "take": lambda s: [s.ask_pin("say_again" if s.utterances else "say_new_pin")],
        "check_take": lambda s: [CheckTake()],
    },
    [
        Row("new_pin", "keyed", SAME, wrong_length, retry="wrong_length"),
        Row("new_pin", "keyed", SAME, weak, retry="weak_pin"),
        Row("new_pin", "keyed", "confirm_pin", do=[keep_pin]),
        Row("confirm_pin", "keyed", "take", the_same),
        Row("confirm_pin", "keyed", "new_pin", retry="pins_differ"),
        Row("take", "heard", SAME, no_number, retry="no_number"),
        Row("take", "heard", SAME, not_the_pin, retry="not_the_pin"),
        Row("take", "heard", SAME, flawed, retry=the_flaw),
        Row("take", "heard", "check_take"),
        Row("check_take", "refused", "take", retry="other_voice"),
        Row("check_take", "done", "take", takes_to_go, do=[count_utterance, clear_misses]),
        Row("check_take", "done", "string", goal("enrol"), do=[count_utterance, draw_digits]),
        Row("check_take", "done", "change_pin"),
    ],
)
