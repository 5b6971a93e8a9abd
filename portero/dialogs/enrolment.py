"""The code, consent and name; then the new PIN's own table; then all ten digits."""

import string

from portero.dialogs.actions import (
    Ask,
    CheckCode,
    CheckTake,
    Enrol,
    Expect,
    KeepName,
    RefuseConsent,
)
from portero.dialogs.new_pin import TAKES
from portero.dialogs.opening import keep_account, some_keys
from portero.dialogs.state import (
    DialogueState,
    Outcome,
    count_utterance,
    draw_digits,
    flawed,
    no_number,
    other_digits,
    spelt,
    the_flaw,
)
from portero.dialogs.table import SAME, Row, Table, at_once, key

CODE_DIGITS = 10


def ask_consent(s: DialogueState) -> Ask:
    return Ask(s.say("consent").prompts, keys=1, barge_in=False)


def name_wanted(s: DialogueState) -> bool:
    return s.rules.ask_name or s.rules.by_name


def service_follows(s: DialogueState) -> bool:
    return s.rules.after_enrolment == "service" and not s.embedded


def open_enrolment(s: DialogueState) -> bool:
    return s.rules.open_enrolment and not s.keys


def ten_keys(s: DialogueState) -> bool:
    return len(s.keys) == CODE_DIGITS


def first_string(s: DialogueState) -> bool:
    return s.utterances == TAKES


def keep_code(s: DialogueState) -> None:
    s.code = s.keys


def no_account(s: DialogueState) -> None:
    s.account = s.code = ""


def aim_to_reset(s: DialogueState) -> None:
    s.goal = "reset"


def aim_to_add_an_occasion(s: DialogueState) -> None:
    s.goal = "occasion"


def draw_the_rest(s: DialogueState) -> None:
    s.prompted = s.draw("".join(digit for digit in string.digits if digit not in s.prompted))
    s.misses.clear()


def tell_account(s: DialogueState) -> None:
    s.account = s.found
    s.remarks += ["enrolled", *2 * ["your_account", *spelt(s.account)]]


TABLE = Table(
    "Enrolment",
    {
        "code_account": lambda s: [
            s.ask_keys("key_account", "or_new_account" if s.rules.open_enrolment else "")
        ],
        "code": lambda s: [s.ask_keys("key_code", count=CODE_DIGITS)],
        "check_code": lambda s: [CheckCode(s.account, s.code)],
        "consent": lambda s: [ask_consent(s)],
        "declined": lambda s: [RefuseConsent(s.account, s.language)],
        "agreed": at_once,
        "enrolled": at_once,
        "name": lambda s: [s.ask_speech("say_name", Expect.NAME)],
        "keep_name": lambda s: [KeepName()],
        "string": lambda s: [s.ask_to_repeat("repeat" if s.utterances == TAKES else "repeat_more")],
        "check_string": lambda s: [CheckTake()],
        "enrol": lambda s: [Enrol(s.account, s.new_pin, s.language)],
    },
    [
        Row("code_account", "keyed", "consent", open_enrolment, do=[no_account]),
        Row("code_account", "keyed", "code", some_keys, do=[keep_account]),
        Row("code", "keyed", "check_code", ten_keys, do=[keep_code]),
        Row("code_account code", "keyed", SAME, retry="wrong_length"),
        Row("check_code", "done", "consent"),
        Row("check_code", "reset", "digits", do=[aim_to_reset, draw_digits]),
        Row("check_code", "occasion", "pin", do=[aim_to_add_an_occasion]),
        Row("check_code", "refused", "code_account", retry="bad_code"),
        Row("consent", "keyed", "agreed", key("1")),
        Row("consent", "keyed", "declined", key("2")),
        Row("consent", "keyed", SAME, retry="wrong_key"),
        Row("declined", "done", "fallback", say="not_saved"),
        Row("agreed", "done", "name", name_wanted),
        Row("agreed", "done", "new_pin"),
        Row("string", "heard", SAME, no_number, retry="no_number"),
        Row("string", "heard", SAME, other_digits, retry="wrong_digits"),
        Row("name string", "heard", SAME, flawed, retry=the_flaw),
        Row("name", "heard", "keep_name"),
        Row("keep_name", "done", "new_pin"),
        Row("string", "heard", "check_string"),
        Row("check_string", "refused", "string", retry="other_voice"),
        Row("check_string", "done", "string", first_string, do=[count_utterance, draw_the_rest]),
        Row("check_string", "done", "enrol"),
        Row("enrol", "done", "enrolled", say="enrolled", outcome=Outcome.ENROLLED),
        Row("enrol", "found", "enrolled", do=[tell_account], outcome=Outcome.ENROLLED),
        Row("enrolled", "done", "service", service_follows),
        Row("enrolled", "done", "goodbye"),
        Row("enrol", "refused", "fallback", say="not_saved"),
    ],
)
