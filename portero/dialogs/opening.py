"""The language, the menu, and who is calling."""

from portero.dialogs.actions import LONGEST_ENTRY, Ask, Expect, FindName, Prompt
from portero.dialogs.events import Heard
from portero.dialogs.state import DialogueState
from portero.dialogs.table import SAME, Row, Table, key


def language_menu(s: DialogueState) -> Ask:
    offers = [
        Prompt(code, prompt)
        for number, code in enumerate(s.rules.languages, 1)
        for prompt in ("language", f"digit_{number}")
    ]
    return Ask((*s.say().prompts, *offers), keys=1)


def ask_who(s: DialogueState) -> Ask:
    if s.rules.by_name and not s.account_was_spoken:
        return s.ask_speech("ask_name", Expect.NAME | Expect.NUMBER)
    return s.ask_speech("ask_account", Expect.NUMBER)


def language_known(s: DialogueState) -> bool:
    return s.route.language is not None or len(s.rules.languages) == 1


def a_language(s: DialogueState) -> bool:
    return s.keys.isdecimal() and 0 < int(s.keys) <= len(s.rules.languages)


def tied_number(s: DialogueState) -> bool:
    return s.keys in ("1", "3") and bool(s.tied_account)


def key_1_or_3(s: DialogueState) -> bool:
    return s.keys in ("1", "3")


def some_keys(s: DialogueState) -> bool:
    return s.keys.isdecimal()


def a_number(s: DialogueState) -> bool:
    return bool(s.heard.readings) and len(s.heard.readings[0]) <= LONGEST_ENTRY


def perhaps_a_name(s: DialogueState) -> bool:
    return s.rules.by_name and not s.account_was_spoken


def keep_language(s: DialogueState) -> None:
    s.language = s.rules.languages[int(s.keys) - 1]


def keep_goal(s: DialogueState) -> None:
    s.goal = "enter" if s.keys == "1" else "enrol" if s.keys == "2" else "change"
    s.account = "" if s.goal == "enrol" else s.tied_account


def keep_account(s: DialogueState) -> None:
    s.account_was_spoken = isinstance(s.event, Heard)
    s.account = s.heard.readings[0] if s.account_was_spoken else s.keys


def keep_found(s: DialogueState) -> None:
    s.account = s.found


def no_more_names(s: DialogueState) -> None:
    s.account_was_spoken = True


TABLE = Table(
    "Opening",
    {
        "ringing": lambda s: [],
        "language": lambda s: [language_menu(s)],
        "menu": lambda s: [s.ask_keys("menu", "agent_key" if s.route.agent else "", count=1)],
        "who": lambda s: [ask_who(s)],
        "find_name": lambda s: [FindName(s.heard.turn)],
    },
    [
        Row("ringing", "done", "menu", language_known),
        Row("ringing", "done", "language"),
        Row("language", "keyed", "menu", a_language, do=[keep_language]),
        Row("menu", "keyed", "pin", tied_number, do=[keep_goal]),
        Row("menu", "keyed", "who", key_1_or_3, do=[keep_goal]),
        Row("menu", "keyed", "code_account", key("2"), do=[keep_goal]),
        Row("language menu", "keyed", SAME, retry="wrong_key"),
        Row("who", "keyed", "pin", some_keys, do=[keep_account]),
        Row("who", "keyed", SAME, retry="wrong_length"),
        Row("who", "heard", "pin", a_number, do=[keep_account]),
        Row("who", "heard", "find_name", perhaps_a_name, do=[no_more_names]),
        Row("who", "heard", SAME, retry="no_number"),
        Row("find_name", "found", "pin", do=[keep_found]),
        Row("find_name", "refused", "who"),
    ],
)
