"""What a program tells Portero at the start of a call, and what Portero tells the next party."""

import jwt
import pytest

from portero.auth import token
from portero.auth.call_info import CallInfo
from portero.ivr.call import run_call
from portero.simulation.caller import ScriptedCaller
from portero.simulation.text import TextTurns
from tests.callers import PIN, call, runner

SITE = f"""
accounts: [{{number: 1001, pin: {PIN}, phone: "+34910000001"}}]
route: {{service: "sip:bank@x", agent: "sip:help@x", transfer: %s}}
"""


def handed_over(site, steps, voice="alto", **info):
    """The headers for the next party, the outcome that it can look up, and the prompts."""
    seen = []

    class Turns(TextTurns):
        def transfer(self, handover):
            seen.extend([handover.headers(), site.repository.call("c1").details["outcome"]])
            return True

    caller = ScriptedCaller(call(steps, voice=voice), site.context, site._run_directive)
    run_call(
        site.services,
        CallInfo("c1", **{"dialled": "en"} | info),
        Turns(caller, site._text_evidence),
    )
    return *seen, caller.all_heard


def test_a_caller_whom_the_ivr_has_identified_starts_at_the_pin_and_its_names_are_in_the_token():
    with runner(SITE % "refer") as site:
        told = {
            "dialled": "",
            "account": "1001",
            "language": "fr",
            "reference": "r7",
            "sip_call_id": "a@b",
        }
        headers, outcome, heard = handed_over(site, f"say: {PIN}, repeat", **told)
        key = token.public_key(site.repository)
        *_, ended = site.repository.trail("1001")
    claims = jwt.decode(headers[token.HEADER], key, ["EdDSA"], audience="sip:bank@x")
    assert (heard[0], outcome, ended.details["language"]) == ("ask_pin", "granted", "fr")
    for names in (claims, ended.details):
        assert (names["reference"], names["sip_call_id"]) == ("r7", "a@b")


@pytest.mark.parametrize("account", ["1001", "4040"])
def test_an_agent_is_told_the_claimed_account_whether_or_not_it_exists(account):
    with runner(SITE % "refer") as site:
        steps = f"press: 1, press: {account}#" + f", say: {PIN}, repeat" * 3
        headers, outcome, _ = handed_over(site, steps, "bass")
    assert (headers, outcome) == ({"X-Portero-Call": "c1", "X-Portero-Account": account}, "denied")


@pytest.mark.parametrize(("transfer", "account"), [("refer", None), ("bridge", "1001")])
def test_forging_a_tied_phone_does_not_show_the_caller_its_account(transfer, account):
    with runner(SITE % transfer) as site:
        headers, *_ = handed_over(site, "press: 1, press: 0", caller="+34910000001")
    assert headers.get("X-Portero-Account") == account
