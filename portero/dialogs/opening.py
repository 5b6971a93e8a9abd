"""The language, the menu, and who is calling."""

from portero.config.settings import DialogueSettings
from portero.dialogs.actions import DIGIT_PROMPTS, LONGEST_ENTRY, Ask, Expect, FindName, Prompt
from portero.dialogs.events import Heard
from portero.dialogs.state import DialogueState, Goal
from portero.dialogs.table import SAME, Row, Table, at_once, goal

_MENU: dict[str, Goal] = {"1": "verify", "2": "enrol", "3": "change_pin"}


def language_offers(rules: DialogueSettings) -> list[Prompt]:
    return [
        Prompt(code, prompt)
        for number, code in enumerate(rules.languages, 1)
        for prompt in ("language", DIGIT_PROMPTS[str(number)])
    ]


def language_menu(s: DialogueState) -> Ask:
    return Ask((*s.say().prompts, *language_offers(s.rules)), keys=1)


def ask_who(s: DialogueState) -> Ask:
    if s.rules.by_name and not s.account_was_spoken:
        return s.ask_speech("ask_name", Expect.NAME | Expect.NUMBER)
    return s.ask_speech("ask_account", Expect.NUMBER)


def language_known(s: DialogueState) -> bool:
    return s.route.language is not None or len(s.rules.languages) == 1


def a_language(s: DialogueState) -> bool:
    return s.keys.isdecimal() and 0 < int(s.keys) <= len(s.rules.languages)


def a_menu_key(s: DialogueState) -> bool:
    return s.keys in _MENU


def purpose_known(s: DialogueState) -> bool:
    return s.route.purpose is not None


def account_known(s: DialogueState) -> bool:
    return bool(s.account)


def enrolling_a_known_account(s: DialogueState) -> bool:
    return s.goal == "enrol" and bool(s.account)


def some_keys(s: DialogueState) -> bool:
    return s.keys.isdecimal()


def a_number(s: DialogueState) -> bool:
    return bool(s.heard.readings) and len(s.heard.readings[0]) <= LONGEST_ENTRY


def perhaps_a_name(s: DialogueState) -> bool:
    return s.rules.by_name and not s.account_was_spoken


def greet(s: DialogueState) -> None:
    s.remarks += ["greeting"] * (s.rules.greeting and not s.embedded)


def keep_known_account(s: DialogueState) -> None:
    s.known_account = s.found


def keep_language(s: DialogueState) -> None:
    s.language = s.rules.languages[int(s.keys) - 1]


def keep_goal(s: DialogueState) -> None:
    s.goal = _MENU[s.keys]
    s.account = "" if s.goal == "enrol" else s.known_account


def keep_purpose(s: DialogueState) -> None:
    assert s.route.purpose
    s.goal, s.account = s.route.purpose, s.known_account


def keep_account(s: DialogueState) -> None:
    s.account_was_spoken = isinstance(s.event, Heard)
    digits = s.heard.readings[0] if s.account_was_spoken else s.keys
    s.account = digits.zfill(s.rules.account_length or 0)


def keep_found(s: DialogueState) -> None:
    s.account = s.found


def no_more_names(s: DialogueState) -> None:
    s.account_was_spoken = True


TABLE = Table(
    "Opening",
    {
        "ringing": at_once,
        "welcome": at_once,
        "chosen": at_once,
        "language": lambda s: [language_menu(s)],
        "menu": lambda s: [s.ask_keys("menu", "agent_key" if s.route.agent else "", count=1)],
        "who": lambda s: [ask_who(s)],
        "find_name": lambda s: [FindName()],
    },
    [
        Row("ringing", "found", SAME, do=[keep_known_account]),
        Row("ringing", "done", "welcome", language_known, do=[greet]),
        Row("ringing", "done", "language", do=[greet]),
        Row("language", "keyed", "welcome", a_language, do=[keep_language]),
        Row("welcome", "done", "chosen", purpose_known, do=[keep_purpose]),
        Row("welcome", "done", "menu"),
        Row("menu", "keyed", "chosen", a_menu_key, do=[keep_goal]),
        Row("chosen", "done", "code", enrolling_a_known_account),
        Row("chosen", "done", "code_account", goal("enrol")),
        Row("chosen", "done", "pin", account_known),
        Row("chosen", "done", "who"),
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
