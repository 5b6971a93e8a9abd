"""What holds at every question, and the ways in which a call ends."""

from portero.dialogs.actions import Action, HangUp, Transfer
from portero.dialogs.memory import Memory, Outcome
from portero.dialogs.table import SAME, Row, Table, key

SPOKEN = "pin digits name take string"
MENUS = "language menu who code_account consent change_menu confirm_erase"
QUESTIONS = f"{MENUS} code new_pin confirm_pin {SPOKEN}"


def goodbye(m: Memory) -> list[Action]:
    return [m.say("goodbye"), HangUp()]


def service(m: Memory) -> list[Action]:
    return [m.say(), Transfer("service")] if m.route.service else goodbye(m)


def fallback(m: Memory) -> list[Action]:
    return [m.say("to_agent"), Transfer("agent")] if m.route.agent else goodbye(m)


def key_0_but_no_agent(m: Memory) -> bool:
    return m.keys == "0" and not m.route.agent


def fail(m: Memory) -> None:
    m.remarks = ["apology"]
    if m.outcome in (Outcome.INCOMPLETE, Outcome.DENIED):
        m.outcome = Outcome.FAULT


TABLE = Table(
    "Everywhere",
    {
        "service": service,
        "fallback": fallback,
        "goodbye": goodbye,
        "ended": lambda m: [m.say(), HangUp()],
    },
    [
        Row(f"{MENUS} {SPOKEN}", "keyed", SAME, key_0_but_no_agent, retry="no_agent"),
        Row(f"{MENUS} {SPOKEN}", "keyed", "fallback", key("0"), outcome=Outcome.AGENT),
        Row(SPOKEN, "keyed", SAME, retry="speak_instead"),
        Row(QUESTIONS, "silence", SAME, retry="no_input"),
        Row(QUESTIONS, "restart", SAME),
        Row("*", "exhausted", "fallback"),
        Row("service fallback", "done", "ended"),
        Row("service fallback", "refused", "ended", say="transfer_failed"),
        Row("*", "hang_up", "ended"),
        Row("*", "fault", "ended", do=[fail]),
    ],
)
