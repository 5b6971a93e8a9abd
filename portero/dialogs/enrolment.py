"""The code, consent and name; then the new PIN's own table; then all ten digits."""

import string

from portero.dialogs.actions import CheckCode, CheckTake, Enrol, Expect
from portero.dialogs.memory import (
    Memory,
    Outcome,
    draw_digits,
    flawed,
    keep_turn,
    no_number,
    other_digits,
    spelt,
    the_flaw,
)
from portero.dialogs.new_pin import TAKES, drop_turn
from portero.dialogs.opening import keep_account, some_keys
from portero.dialogs.table import SAME, Row, Table, key

CODE_DIGITS = 10


def enrol(m: Memory) -> Enrol:
    return Enrol(m.account, m.code, m.new_pin, m.name_turn, m.turns, m.language)


def open_enrolment(m: Memory) -> bool:
    return m.rules.open_enrolment and not m.keys


def ten_keys(m: Memory) -> bool:
    return len(m.keys) == CODE_DIGITS


def first_string(m: Memory) -> bool:
    return len(m.turns) == TAKES + 1


def keep_code(m: Memory) -> None:
    m.code = m.keys


def no_account(m: Memory) -> None:
    m.account = m.code = ""


def aim_to_reset(m: Memory) -> None:
    m.goal = "reset"


def keep_name(m: Memory) -> None:
    m.name_turn = m.heard.turn


def draw_the_rest(m: Memory) -> None:
    m.prompted = m.draw("".join(digit for digit in string.digits if digit not in m.prompted))
    m.misses.clear()


def tell_account(m: Memory) -> None:
    m.account = m.found
    m.remarks += ["enrolled", *2 * ["your_account", *spelt(m.account)]]


TABLE = Table(
    "Enrolment",
    {
        "code_account": lambda m: [
            m.ask_keys("key_account", "or_new_account" if m.rules.open_enrolment else "")
        ],
        "code": lambda m: [m.ask_keys("key_code", count=CODE_DIGITS)],
        "check_code": lambda m: [CheckCode(m.account, m.code)],
        "consent": lambda m: [m.ask_keys("consent", count=1)],
        "name": lambda m: [m.ask_speech("say_name", Expect.NAME)],
        "string": lambda m: [m.ask_to_repeat("repeat" if len(m.turns) == TAKES else "repeat_more")],
        "check_string": lambda m: [CheckTake(m.turns[-1], m.turns[:-1])],
        "enrol": lambda m: [enrol(m)],
    },
    [
        Row("code_account", "keyed", "consent", open_enrolment, do=[no_account]),
        Row("code_account", "keyed", "code", some_keys, do=[keep_account]),
        Row("code", "keyed", "check_code", ten_keys, do=[keep_code]),
        Row("code_account code", "keyed", SAME, retry="wrong_length"),
        Row("check_code", "done", "consent"),
        Row("check_code", "reset", "digits", do=[aim_to_reset, draw_digits]),
        Row("check_code", "refused", "code_account", retry="bad_code"),
        Row("consent", "keyed", "name", key("1")),
        Row("consent", "keyed", "fallback", key("2"), say="not_saved"),
        Row("consent", "keyed", SAME, retry="wrong_key"),
        Row("string", "heard", SAME, no_number, retry="no_number"),
        Row("string", "heard", SAME, other_digits, retry="wrong_digits"),
        Row("name string", "heard", SAME, flawed, retry=the_flaw),
        Row("name", "heard", "new_pin", do=[keep_name]),
        Row("string", "heard", "check_string", do=[keep_turn]),
        Row("check_string", "refused", "string", do=[drop_turn], retry="other_voice"),
        Row("check_string", "done", "string", first_string, do=[draw_the_rest]),
        Row("check_string", "done", "enrol"),
        Row("enrol", "done", "goodbye", say="enrolled", outcome=Outcome.ENROLLED),
        Row("enrol", "found", "goodbye", do=[tell_account], outcome=Outcome.ENROLLED),
        Row("enrol", "refused", "fallback", say="not_saved"),
    ],
)
