"""The PIN, then random digits, then more of them if that was not enough.

The dialogue learns nothing of the account before `judge`, so it cannot give the account away.
A wrong answer gets the same digits again: new ones would let a thief wait for digits that they
have a recording of.
"""

from dataclasses import replace

from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Action, OpenAttempt, Verify, WithdrawPin
from portero.dialogs.state import (
    DialogueState,
    Outcome,
    count_utterance,
    draw_digits,
    no_number,
    other_digits,
)
from portero.dialogs.table import SAME, Row, Table, goal

ATTEMPTS = DialogueSettings().attempts
UTTERANCES = 3
"""The most that one attempt asks for."""


def corrected(s: DialogueState) -> bool:
    """At the PIN: whether digits were drawn for an earlier one, which was taken back."""
    return s.misses["digits"] > 0


def ask_for_pin(s: DialogueState) -> list[Action]:
    ask = s.ask_pin("ask_pin_or_keys" if s.may_key_pin else "ask_pin")
    return [ask, WithdrawPin()] if corrected(s) else [ask]


def take_pin_back(s: DialogueState) -> None:
    s.utterances = 0


def draw_once(s: DialogueState) -> None:
    if not corrected(s):
        draw_digits(s)


def ask_for_digits(s: DialogueState) -> list[Action]:
    first = s.utterances == (0 if s.goal == "reset" or s.keyed_pin else 1)
    ask = s.ask_to_repeat("repeat" if first else "repeat_more")
    return [
        replace(ask, correctable=first and s.utterances == 1),
        OpenAttempt(s.account, s.keyed_pin),
    ]


def verify(s: DialogueState) -> Verify:
    """More digits make up for a keyed PIN, and an occasion takes all the speech there is."""
    fewest = UTTERANCES if s.goal == "occasion" else 2 if s.keyed_pin else 1
    return Verify(s.account, last=s.utterances >= UTTERANCES, enough=s.utterances >= fewest)


def a_whole_pin(s: DialogueState) -> bool:
    return len(s.keys) == s.rules.pin_length


def keep_keyed_pin(s: DialogueState) -> None:
    s.keyed_pin = s.keys


def wrong_length(s: DialogueState) -> bool:
    return len(s.heard.readings[0]) != s.rules.pin_length


def pin_alone(s: DialogueState) -> bool:
    return s.goal == "verify" and s.rules.random_digits == "in-doubt"


def last_attempt(s: DialogueState) -> bool:
    return s.embedded or s.attempts + 1 >= s.rules.attempts


def account_was_spoken(s: DialogueState) -> bool:
    return s.account_was_spoken


def start_afresh(s: DialogueState) -> None:
    s.attempts, s.utterances, s.keyed_pin = s.attempts + 1, 0, ""
    s.outcome = Outcome.INCOMPLETE
    s.misses.clear()


def deny(s: DialogueState) -> None:
    start_afresh(s)
    s.remarks.append("denied")
    s.outcome = Outcome.DENIED


TABLE = Table(
    "Verification",
    {
        "pin": ask_for_pin,
        "digits": ask_for_digits,
        "judge": lambda s: [verify(s)],
    },
    [
        Row("pin digits", "heard", SAME, no_number, retry="no_number"),
        Row("pin", "heard", SAME, wrong_length, retry="wrong_length"),
        Row("pin", "heard", "judge", pin_alone, do=[count_utterance]),
        Row("pin", "heard", "digits", do=[count_utterance, draw_once]),
        Row("pin", "keyed", "digits", a_whole_pin, do=[keep_keyed_pin, draw_once]),
        Row("pin", "keyed", SAME, retry="wrong_length"),
        Row("digits", "corrected", "pin", do=[take_pin_back], retry="no_number"),
        Row("digits", "heard", SAME, other_digits, retry="wrong_digits"),
        Row("digits", "heard", "judge", do=[count_utterance]),
        Row("judge", "doubt", "digits", do=[draw_digits]),
        Row(
            "judge",
            "granted",
            "goodbye",
            goal("occasion"),
            say="enrolled",
            outcome=Outcome.ENROLLED,
        ),
        Row("judge", "granted", "change_menu", goal("change_pin"), do=[start_afresh]),
        Row("judge", "granted", "new_pin", goal("reset"), do=[start_afresh]),
        Row("judge", "granted", "service", say="granted", outcome=Outcome.GRANTED),
        Row("judge", "denied", "fallback", last_attempt, do=[deny]),
        Row("judge", "denied", "digits", goal("reset"), do=[deny, draw_digits]),
        Row("judge", "denied", "who", account_was_spoken, do=[deny]),
        Row("judge", "denied", "pin", do=[deny]),
    ],
)
