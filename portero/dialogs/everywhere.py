"""What holds at every question, and the ways in which a call ends."""

from portero.dialogs.actions import Action, HangUp, Transfer
from portero.dialogs.state import DialogueState, Outcome
from portero.dialogs.table import SAME, Row, Table, key

SPOKEN = "pin digits name take string"
MENUS = "language menu who code_account consent change_menu confirm_erase"
QUESTIONS = f"{MENUS} code new_pin confirm_pin {SPOKEN}"


def goodbye(s: DialogueState) -> list[Action]:
    return [s.say("" if s.embedded else "goodbye"), HangUp()]


def service(s: DialogueState) -> list[Action]:
    return [s.say(), Transfer("service")] if s.route.service else goodbye(s)


def fallback(s: DialogueState) -> list[Action]:
    return [s.say("to_agent"), Transfer("agent")] if s.route.agent else goodbye(s)


def key_0_but_no_agent(s: DialogueState) -> bool:
    return s.keys == "0" and not s.route.agent


def speech_needed(s: DialogueState) -> bool:
    return not s.may_key_pin


def count_miss(s: DialogueState) -> None:
    s.misses[s.step] += 1


def stop_talking(s: DialogueState) -> None:
    s.remarks.clear()


def fail(s: DialogueState) -> None:
    s.remarks = ["apology"]
    if s.outcome in (Outcome.INCOMPLETE, Outcome.DENIED):
        s.outcome = Outcome.FAULT


TABLE = Table(
    "Everywhere",
    {
        "service": service,
        "fallback": fallback,
        "goodbye": goodbye,
        "ended": lambda s: [s.say(), HangUp()],
    },
    [
        Row(f"{MENUS} {SPOKEN}", "keyed", SAME, key_0_but_no_agent, retry="no_agent"),
        Row(f"{MENUS} {SPOKEN}", "keyed", "fallback", key("0"), outcome=Outcome.AGENT),
        Row(SPOKEN, "keyed", SAME, speech_needed, retry="speak_instead"),
        Row(QUESTIONS, "silence", SAME, retry="no_input"),
        Row("digits", "restart", SAME, do=[count_miss]),  # or one draw could be kept for ever
        Row(QUESTIONS, "restart", SAME),
        Row("*", "exhausted", "fallback"),
        Row("service fallback", "done", "ended"),
        Row("service fallback", "refused", "ended", say="transfer_failed"),
        Row("*", "hang_up", "ended", do=[stop_talking]),
        Row("*", "fault", "ended", do=[fail]),
    ],
)
