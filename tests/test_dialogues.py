import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portero.auth.voice_check import VoiceCheck
from portero.config.settings import DialogueSettings, Route
from portero.dialogs import actions
from portero.dialogs.events import Found, Heard, Keyed, Signal
from portero.dialogs.machine import Dialogue
from portero.dialogs.new_pin import is_weak
from portero.dialogs.state import DialogueState, Outcome
from portero.simulation.caller import ScriptedCaller
from portero.simulation.text import TextTurns
from tests.callers import GET_IN, OWNER, PIN, TO_THE_PIN, call, play, runner
from tests.stores import operator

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


class TimedTurns(TextTurns):
    """Notes each prompt's delay after the answer, on a clock that only work and pauses move."""

    def __init__(self, caller, evidence):
        super().__init__(caller, evidence)
        self.delay = self.work = self.paused = 0
        self.story = []

    def worked(self, seconds):
        self.delay, self.work = self.delay + seconds, self.work + seconds

    def wait(self, seconds):
        """A line's frames go on arriving during the work, so a pause counts from the answer."""
        self.paused += seconds
        self.delay = max(self.delay, self.paused)

    def say(self, prompts):
        self.story.append(([each.id for each in prompts if not each.digit], round(self.delay, 6)))
        super().say(prompts)

    def prompt(self, ask):
        self.say(ask.prompts)

    def listen(self, ask, language):
        answer = super().listen(ask, language)
        self.delay = self.paused = 0
        return answer


def test_what_a_caller_hears_and_when_is_the_same_whatever_the_reason_for_a_denial(monkeypatch):
    """The work differs with the reason, so no prompt may wait for it except under a deadline."""

    def costing(seconds, work):
        return lambda *arguments: turns.worked(seconds) or work(*arguments)

    attempts = {
        "wrong_pin": ("1001", "593016", "alto"),
        "wrong_voice": ("1001", PIN, "bass"),
        "voice_in_doubt": ("1001", PIN, "alto"),
        "not_enrolled": ("1002", PIN, "alto"),
        "locked": ("1003", PIN, "alto"),
        "suspended": ("1004", PIN, "alto"),
        "no_account": ("4040", PIN, "alto"),
    }
    enrolled = ", ".join(f"{{number: {number}, pin: {PIN}}}" for number in (1001, 1003, 1004))
    with runner(f"accounts: [{enrolled}, {{number: 1002}}]") as site:
        for _ in range(5):
            play(site, "press: 1, press: 1003#, say: 593016, repeat", "denied")
        operator(site.repository).suspend("1004")
        store, stories, works = site.repository.vault.store, [], set()
        for name, seconds in (("read", 0.001), ("scan", 0.001), ("commit", 0.01)):
            monkeypatch.setattr(store, name, costing(seconds, getattr(store, name)))
        monkeypatch.setattr(VoiceCheck, "score", costing(0.02, VoiceCheck.score))
        for reason, (account, pin, voice) in attempts.items():
            how = ", manner: unsure" * (reason == "voice_in_doubt")
            steps = f"press: 1, press: {account}#, {{say: {pin}{how}}}, {{repeat: true{how}}}"
            caller = ScriptedCaller(call(steps, "denied", voice), site.context, None)
            _, made = site._run(caller, turns := TimedTurns(caller, site._text_evidence))
            assert made.details["reason"] == reason
            stories.append(turns.story[1:])  # the first comes before the account is given
            works.add(round(turns.work, 6))
    assert len(works) > 2
    assert stories[0][-1][0] == ["denied", "ask_pin"]
    assert stories == stories[:1] * len(attempts)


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
