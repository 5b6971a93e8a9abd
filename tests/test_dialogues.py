import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portero.config.settings import DialogueSettings, Route
from portero.dialogs import actions
from portero.dialogs.events import Found, Heard, Keyed, Signal
from portero.dialogs.machine import Dialogue
from portero.dialogs.new_pin import is_weak
from portero.dialogs.state import DialogueState, Outcome
from tests.callers import GET_IN, OWNER, PIN, TO_THE_PIN, play, runner

ANSWERS = {
    actions.FindName: [Found("1001"), Signal.REFUSED],
    actions.CheckCode: [Signal.DONE, Signal.RESET, Signal.OCCASION, Signal.REFUSED],
    actions.Verify: [Signal.GRANTED, Signal.DENIED, Signal.DOUBT],
    actions.Enrol: [Signal.DONE, Found("99000001"), Signal.REFUSED],
    actions.KeepName: [Signal.DONE],
    actions.RefuseConsent: [Signal.DONE],
}


def any_event(rng, action):
    """Whatever could answer the action, most often something sensible, so that calls get far."""
    if rng.random() < 0.01:
        return rng.choice([Signal.HANG_UP, Signal.FAULT])
    if not isinstance(action, actions.Ask):
        answers = ANSWERS.get(type(action), [Signal.DONE] * 4 + [Signal.REFUSED])
        return rng.choice(answers[:2] if getattr(action, "last", False) else answers)
    if action.correctable and rng.random() < 0.2:
        return Signal.CORRECTED
    if rng.random() < 0.15:
        junk = "".join(rng.choices("0123456789", k=rng.randint(0, action.keys)))
        heard = [Heard(tuple(filter(None, [junk])), rng.choice([None, "too_loud"]))]
        return rng.choice(
            [Signal.SILENCE, Signal.RESTART, Keyed(junk), *heard * bool(action.speech)]
        )
    if action.speech:
        return Heard((action.digits or PIN,))
    return Keyed(rng.choice("11239") if action.keys == 1 else (PIN * 2)[: action.keys])


@settings(max_examples=400)
@given(seed=st.integers(), flags=st.tuples(*[st.booleans()] * 4))
def test_every_call_ends_and_none_gains_anything_without_a_passing_verdict(seed, flags):
    rules = DialogueSettings(
        open_enrolment=flags[0],
        by_name=flags[1],
        random_digits="in-doubt" if flags[2] else "always",
    )
    route = Route(service="sip:a@b", agent="sip:c@d") if flags[3] else Route()
    rng, dialogue = random.Random(seed), Dialogue(DialogueState(rules, route))
    event, verdict, verified, asked, code = Signal.DONE, None, None, [], None
    for _ in range(200):
        unanswered = actions.OpenAttempt | actions.WithdrawPin
        *_, action = (a for a in dialogue.handle(event) if not isinstance(a, unanswered))
        privileged = isinstance(action, actions.ChangePin | actions.Erase)
        if (
            privileged
            or action == actions.Transfer("service")
            or dialogue.outcome is Outcome.GRANTED
        ):
            assert verdict is Signal.GRANTED
            assert verified.account == dialogue.account
            assert "digits" in asked or (flags[2] and not privileged)
            assert code is not Signal.OCCASION
            assert "pin" in asked or (
                code is Signal.RESET and isinstance(action, actions.ChangePin)
            )
        if isinstance(action, actions.HangUp):
            return
        event = any_event(rng, action)
        if isinstance(event, Heard):
            asked.append(dialogue.step)
        if isinstance(action, actions.CheckCode):
            code = event
        if isinstance(action, actions.Verify):
            verdict, verified = event, action
    pytest.fail("the call never ended")


@pytest.mark.parametrize(
    "pin", ["123456", "654321", "890123", "777777", "121212", "481481", "112233", "551001"]
)
def test_a_weak_pin(pin):
    assert is_weak(pin, account="1001")


@pytest.mark.parametrize("pin", ["402871", "070492", "123465", "1991" + "20", "8305"])
def test_a_good_pin(pin):
    assert not is_weak(pin, account="1001")


def test_a_caller_hears_the_same_whatever_the_reason_for_a_denial():
    head = "accounts: [{number: 1001, pin: 402871}, {number: 1002}, {number: 1003, pin: 402871}]"
    with runner(head) as site:
        for _ in range(5):
            play(site, "press: 1, press: 1003#, say: 593016, repeat", "denied")
        attempts = {
            "wrong_pin": ("1001", "593016", "alto"),
            "wrong_voice": ("1001", PIN, "bass"),
            "voice_in_doubt": ("1001", PIN, "alto"),
            "not_enrolled": ("1002", PIN, "alto"),
            "locked": ("1003", PIN, "alto"),
            "no_account": ("4040", PIN, "alto"),
        }
        stories = set()
        for reason, (account, pin, voice) in attempts.items():
            how = ", manner: unsure" * (reason == "voice_in_doubt")
            steps = f"press: 1, press: {account}#, {{say: {pin}{how}}}, {{repeat: true{how}}}"
            made = play(site, steps, "denied", voice)
            assert made.details["reason"] == reason
            stories.add(tuple((entry.start, entry.step) for entry in made.timeline))
    assert len(stories) == 1


def test_the_owners_pin_followed_by_another_voices_digits_is_denied():
    with runner() as site:
        play(site, f"{TO_THE_PIN}, say: {PIN}, {{repeat: true, voice: bass}}", "denied")


def test_a_pin_change_takes_random_digits_even_where_getting_in_does_not():
    with runner(OWNER + "dialogue: {random_digits: in-doubt}") as site:
        play(site, f"{TO_THE_PIN}, say: {PIN}")
        play(site, f"press: 3, press: 1001#, say: {PIN}, expect: repeat", "incomplete")


def test_the_old_pin_holds_until_the_new_one_is_stored():
    with runner() as site:
        start = (
            f"press: 3, press: 1001#, say: {PIN}, repeat, press: 1, press: 938156, press: 938156"
        )
        play(site, f"{start}, say: 938156, say: 938156, hang up", "incomplete")
        play(site, f"{start}, {{say: 938156, voice: bass}}, expect: other_voice", "incomplete")
        play(site, GET_IN)


def test_a_key_that_is_no_account_stays_out_of_the_audit_trail():
    with runner() as site:
        play(site, f"press: 1, press: {PIN}#, say: {PIN}, repeat", "denied")
        assert not any(
            PIN.encode() in key.encode() + value
            for key, value in site.repository.vault.items("audit/")
        )
