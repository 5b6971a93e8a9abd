"""The short cuts of a conversation that a program has started.

The program has identified the account, and has taken the consent and any new PIN or code.
"""

from portero.dialogs.state import DialogueState
from portero.dialogs.table import Row, Table
from portero.dialogs.verification import start_afresh


def code_given(s: DialogueState) -> bool:
    return s.embedded and bool(s.code)


def consent_given(s: DialogueState) -> bool:
    return s.embedded and s.goal == "enrol"


def name_not_needed(s: DialogueState) -> bool:
    return s.embedded and not s.rules.by_name


def new_pin_given(s: DialogueState) -> bool:
    return s.embedded and bool(s.new_pin)


TABLE = Table(
    "Started by a program",
    {},
    [
        Row("chosen", "done", "check_code", code_given),
        Row("chosen", "done", "agreed", consent_given),
        Row("agreed", "done", "take", name_not_needed),
        Row("keep_name", "done", "take", new_pin_given),
        Row("judge", "granted", "take", new_pin_given, do=[start_afresh]),
    ],
    scriptable=False,
)
