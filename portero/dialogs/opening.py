"""The language, the menu, and who is calling."""

from portero.dialogs.actions import LONGEST_ENTRY, Ask, Expect, FindName, Prompt
from portero.dialogs.events import Heard
from portero.dialogs.memory import Memory
from portero.dialogs.table import SAME, Row, Table, key


def language_menu(m: Memory) -> Ask:
    offers = [
        Prompt(code, prompt)
        for number, code in enumerate(m.rules.languages, 1)
        for prompt in ("language", f"digit_{number}")
    ]
    return Ask((*m.say().prompts, *offers), keys=1)


def ask_who(m: Memory) -> Ask:
    if m.rules.by_name and not m.account_was_spoken:
        return m.ask_speech("ask_name", Expect.NAME | Expect.NUMBER)
    return m.ask_speech("ask_account", Expect.NUMBER)


def language_known(m: Memory) -> bool:
    return m.route.language is not None or len(m.rules.languages) == 1


def a_language(m: Memory) -> bool:
    return m.keys.isdecimal() and 0 < int(m.keys) <= len(m.rules.languages)


def tied_number(m: Memory) -> bool:
    return m.keys in ("1", "3") and bool(m.tied_account)


def key_1_or_3(m: Memory) -> bool:
    return m.keys in ("1", "3")


def some_keys(m: Memory) -> bool:
    return m.keys.isdecimal()


def a_number(m: Memory) -> bool:
    return bool(m.heard.readings) and len(m.heard.readings[0]) <= LONGEST_ENTRY


def perhaps_a_name(m: Memory) -> bool:
    return m.rules.by_name and not m.account_was_spoken


def keep_language(m: Memory) -> None:
    m.language = m.rules.languages[int(m.keys) - 1]


def keep_goal(m: Memory) -> None:
    m.goal = "enter" if m.keys == "1" else "enrol" if m.keys == "2" else "change"
    m.account = "" if m.goal == "enrol" else m.tied_account


def keep_account(m: Memory) -> None:
    m.account_was_spoken = isinstance(m.event, Heard)
    m.account = m.heard.readings[0] if m.account_was_spoken else m.keys


def keep_found(m: Memory) -> None:
    m.account = m.found


def no_more_names(m: Memory) -> None:
    m.account_was_spoken = True


TABLE = Table(
    "Opening",
    {
        "ringing": lambda m: [],
        "language": lambda m: [language_menu(m)],
        "menu": lambda m: [m.ask_keys("menu", "agent_key" if m.route.agent else "", count=1)],
        "who": lambda m: [ask_who(m)],
        "find_name": lambda m: [FindName(m.heard.turn)],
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
