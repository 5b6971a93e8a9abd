"""From an INVITE to a `CallInfo`: the route that was dialled, and what a trusted IVR has passed."""

import logging
import re
from collections.abc import Callable
from typing import Any, get_args

from phonenumbers import MatchType, is_number_match

from portero.auth.call_info import LONGEST_REFERENCE, CallInfo
from portero.config.settings import Purpose, Settings
from portero.ivr.lines.sip.invite import Invite

log = logging.getLogger(__name__)

_LONGEST_EXTENSION = 6  # digits; an extension has no country


def call_info(call_id: str, invite: Invite, settings: Settings) -> CallInfo:
    trusted = settings.sip.trusts(invite.address)
    if invite.passed and not trusted:
        names = ", ".join(invite.passed)
        log.info("ignored the %s of a sender outside sip.trusted", names, extra={"call": call_id})
    return CallInfo(
        call_id,
        _dialled(invite.dialled, settings),
        invite.caller,
        invite.address,
        invite.sip_call_id if _is_short_text(invite.sip_call_id) else "",
        **(_valid(invite.passed, settings, call_id) if trusted else {}),
    )


def _valid(passed: dict[str, str], settings: Settings, call_id: str) -> dict[str, Any]:
    """The caller is asked for whatever is left out here."""
    languages, purposes = settings.dialogue.languages, get_args(Purpose)
    rules: dict[str, tuple[Callable[[str], object], str]] = {
        "account": (re.compile("[0-9]{1,12}").fullmatch, "1 to 12 digits"),
        "purpose": (purposes.__contains__, f"one of {', '.join(purposes)}"),
        "language": (languages.__contains__, f"one of {', '.join(languages)}"),
        "reference": (_is_short_text, f"up to {LONGEST_REFERENCE} printable characters"),
    }
    valid = {}
    for name in filter(passed.get, rules):
        is_valid, wanted = rules[name]
        if is_valid(value := passed[name] if name == "reference" else passed[name].lower()):
            valid[name] = value
        else:
            log.warning("ignored the %s: it should be %s", name, wanted, extra={"call": call_id})
    return valid


def _is_short_text(text: str) -> bool:
    return text.isprintable() and len(text) <= LONGEST_REFERENCE


def _dialled(numbers: list[str], settings: Settings) -> str:
    """As the settings spell it, if they have a route for it."""
    for number in numbers:
        if number in (*settings.dialled, *settings.dialogue.languages):
            return number
        for known in settings.dialled:
            if _is_same_number(number, known):
                return known
    return next(iter(numbers), "")


def _is_same_number(one: str, other: str) -> bool:
    """Either may have its country's code, after `+`, `00` or nothing."""
    if not all(re.fullmatch(r"\+?[0-9(). -]+", each) for each in (one, other)):
        return False
    first, second = (re.sub("^00", "", re.sub("[^0-9]", "", each)) for each in (one, other))
    shorter, longer = sorted([first, second], key=len)
    return first == second or (
        len(shorter) > _LONGEST_EXTENSION
        and is_number_match(f"+{longer}", shorter) == MatchType.NSN_MATCH
    )
