"""Attempts: how they are counted and settled, and who can lock whom out."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from portero.accounts.call_accounts import Penalty
from portero.accounts.lockout import Lockout
from portero.auth.fusion import VoiceScores, decide
from portero.dialogs.actions import Ask
from portero.simulation.caller import ScriptedCaller
from portero.simulation.text import TextTurns
from tests.callers import GET_IN, OWNER, PIN, TO_THE_PIN, call, play, runner
from tests.stores import begin, call_accounts, enrol, operator

WRONG = "593016"
UNSURE = f"{TO_THE_PIN}, {{say: {PIN}, manner: unsure}}, {{repeat: true, manner: unsure}}"


def entries(site, event):
    return [each.details for each in site.repository.trail("1001") if each.event == event]


def summary(site):
    return site.repository.existing("1001").summary(site.repository.clock())


def meanwhile(site, step, act, *arguments, **more):
    """Play a call, and do something else while its caller is first asked for the random digits."""

    class Turns(TextTurns):
        def listen(self, ask, language):
            if step(ask) and waiting:
                waiting.pop()()
            return super().listen(ask, language)

    waiting, caller = (
        [act],
        ScriptedCaller(call(*arguments, **more), site.context, site._run_directive),
    )
    return site._run(caller, Turns(caller, site._text_evidence))[1]


def at_the_digits(ask):
    return bool(ask.digits)


def test_twenty_attempts_at_once_get_five_between_them(repository):
    enrol(repository)
    with ThreadPoolExecutor(20) as pool:
        attempts = list(pool.map(lambda _: begin(repository, "1001"), range(20)))
    assert sum(attempt.counted is not None for attempt in attempts) == 5
    assert repository.existing("1001").lockout.failures == 5


def test_an_attempt_that_began_before_an_erasure_is_not_granted_after_it(repository):
    enrol(repository)
    attempt = begin(repository, "1001")
    operator(repository).erase("1001")
    assert call_accounts(repository).grant(attempt, bytes, [], {}) == "account_changed"
    assert repository.existing("1001").enrolment is None


def test_the_lock_doubles_up_to_an_hour():
    lockout, locks = Lockout(), []
    for _ in range(13):
        lockout = lockout.counting(0)
        locks.append(lockout.until)
    assert locks == [0, 0, 0, 0, 60, 120, 240, 480, 960, 1920, 3600, 3600, 3600]


@given(failures=st.integers(0, 30), alerts=st.integers(0, 30))
def test_a_strangers_attempt_leaves_no_mark(failures, alerts):
    before = Lockout(failures=failures + alerts, alerts=alerts)
    counted = before.counting(1000)
    assert counted.refunding(counted, 1000) == before


def test_a_stranger_cannot_lock_the_owner_out_and_is_kept_waiting():
    with runner() as site:
        for _ in range(15):
            steps = f"{TO_THE_PIN}, say: 593016, repeat, expect: repeat_more, hang up"
            last = play(site, steps, "incomplete", "bass", caller="x")
        assert last.timeline[0].start > 0
        assert play(site, GET_IN).timeline[0].start == 0


def test_the_right_pin_in_the_wrong_voice_raises_an_alert_that_a_grant_does_not_clear():
    with runner() as site:
        play(site, GET_IN, "denied", "bass")
        play(site, f"{TO_THE_PIN}, say: 593016, repeat", "denied")
        play(site, GET_IN)
        assert site.repository.existing("1001").lockout.failures == 1
        assert [entry.event for entry in site.repository.trail("1001")].count("alert") == 1


@pytest.mark.parametrize("pins", [1, 2], ids=["said once", "said again"])
def test_one_recording_of_the_pin_does_not_pass_in_two_calls_at_once(pins):
    asked = itertools.count(1)

    def after_the_last_pin(ask):
        return at_the_digits(ask) and next(asked) == pins

    def thief():
        steps = f"{TO_THE_PIN}, {{say: {PIN}, manner: replayed}}, repeat"
        assert play(site, steps, "denied").details["reason"] == "replay"

    with runner() as site:
        said = ", correct, ".join([f"say: {PIN}"] * pins)
        meanwhile(site, after_the_last_pin, thief, f"{TO_THE_PIN}, {said}, repeat")
        assert len(entries(site, "granted")) == len(entries(site, "denied")) == 1
        assert len(site.repository.existing("1001").enrolment.fingerprints) == pins + 1


def test_a_strangers_attempts_do_not_push_the_owners_utterances_out():
    with runner() as site:
        play(site, GET_IN)
        for _ in range(70):
            play(site, f"{TO_THE_PIN}, say: 593016, repeat", "denied", "bass")
        made = play(site, f"{TO_THE_PIN}, {{say: {PIN}, manner: replayed}}, repeat", "denied")
        assert made.details["reason"] == "replay"


@given(st.booleans(), st.floats(allow_nan=True), st.booleans())
def test_an_attempt_costs_the_account_only_if_the_pin_or_the_voice_held(right_pin, llr, fresh):
    verdict = decide(3.0 if right_pin else None, VoiceScores(llr, llr, llr, 7), fresh=fresh)
    right_voice = llr >= 7 and fresh
    assert verdict.granted == (right_pin and right_voice)
    assert (verdict.penalty is not Penalty.NONE) == (right_pin or right_voice)


def test_a_stranger_whose_voice_is_only_in_doubt_cannot_lock_the_owner_out_either():
    with runner() as site:
        for _ in range(8):
            play(site, UNSURE.replace(PIN, WRONG), "denied")
            play(site, f"{TO_THE_PIN}, say: {WRONG}, hang up", "incomplete", "bass")
        assert summary(site).failures == 0
        play(site, GET_IN)


def test_strangers_who_wait_at_the_digits_do_not_hold_the_account_locked():
    def strangers(count):
        if not count:
            return play(site, GET_IN)
        steps = f"{TO_THE_PIN}, say: {WRONG}, hang up"
        return meanwhile(site, at_the_digits, lambda: strangers(count - 1), steps, voice="bass")

    with runner() as site:
        strangers(6)
        assert len(entries(site, "granted")) == 1


def test_the_right_guess_among_many_parallel_ones_meets_the_lock_that_they_brought_on():
    def guesses():
        for _ in range(5):
            play(site, f"{TO_THE_PIN}, say: {WRONG}, repeat", "denied")

    with runner() as site:
        assert meanwhile(site, at_the_digits, guesses, GET_IN).details["reason"] == "locked"


@pytest.mark.parametrize(
    ("steps", "voice", "likely"),
    [
        (f"{UNSURE}, expect: repeat_more, hang up", "alto", "owner_on_a_bad_line"),
        (f"{GET_IN}, expect: repeat_more, hang up", "bass", "impostor"),
        (f"{TO_THE_PIN}, say: {PIN}, hang up", "bass", "impostor"),
        (f"{TO_THE_PIN}, say: {PIN}, silence, silence, silence", "bass", "impostor"),
    ],
)
def test_the_right_pin_and_no_verdict_is_a_denial_with_an_alert_that_outlasts_a_grant(
    steps, voice, likely
):
    with runner() as site:
        play(site, steps, "incomplete", voice)
        play(site, GET_IN)
        [denied], [alert] = entries(site, "denied"), entries(site, "alert")
        assert "abandoned" in denied["reason"]
        assert alert["likely"] == likely
        assert (summary(site).failures, summary(site).alerts) == (1, 1)


def test_an_owners_doubtful_attempts_are_forgotten_after_a_month():
    with runner() as site:
        play(site, UNSURE, "denied")
        play(site, f"wait: 31d, {GET_IN}")
        assert summary(site).failures == 0


def test_five_draws_lock_the_account_though_none_was_answered():
    with runner() as site:
        for _ in range(5):
            play(site, f"{TO_THE_PIN}, say: {PIN}, hang up", "incomplete")
        assert play(site, GET_IN, "denied").details["reason"] == "locked"


@pytest.mark.parametrize("miss", ["say: 11111", 'press: "*"', "silence"])
def test_no_miss_draws_new_digits_or_keeps_the_old_ones_alive(miss):
    with runner() as site:
        made = play(
            site, f"{TO_THE_PIN}, say: {PIN}, {miss}, {miss}, {miss}, expect: goodbye", "incomplete"
        )
        asked = [each.action.digits for each in made.timeline if isinstance(each.action, Ask)]
        assert len(set(asked[-3:])) == 1
        assert summary(site).failures == 1


def test_the_random_digits_expire():
    with runner() as site:
        made = play(site, f"{TO_THE_PIN}, say: {PIN}, wait: 2m, repeat", "denied")
        assert made.details["reason"] == "expired"


def test_guessing_a_code_raises_an_alert_long_before_it_spends_the_code():
    with runner("accounts: [{number: 1001}]") as site:
        for _ in range(5):
            play(site, "press: 2" + ", press: 1001#, press: 1111111111" * 3, "incomplete")
        assert [each["reason"] for each in entries(site, "alert")] == ["code_guessed"]
        play(site, "press: 2, press: 1001#, press: $code, expect: consent", "incomplete")


ENROL = (
    f"press: 2, press: 1001#, press: $code, press: 1, say: name, press: {PIN}, press: {PIN}"
    + f", say: {PIN}" * 3
    + ", repeat, repeat"
)


def test_a_caller_who_waits_at_the_menu_cannot_erase_a_newer_enrolment():
    def enrol_anew():
        play(site, f"operator: erase 1001, operator: code 1001, {ENROL}", "enrolled", "bass")

    def at_the_menu(ask):
        return ask.prompts[-1].id == "change_menu"

    with runner() as site:
        steps = f"press: 3, press: 1001#, say: {PIN}, repeat, press: 9, press: 1"
        assert meanwhile(site, at_the_menu, enrol_anew, steps).outcome == "incomplete"
        play(site, GET_IN, voice="bass")


def test_the_trail_says_which_wording_was_agreed_to_and_which_was_refused():
    with runner("accounts: [{number: 1001}]") as site:
        play(site, "press: 2, press: 1001#, press: $code, press: 2", "incomplete", dial="es")
        play(site, ENROL, "enrolled")
        [refused], [agreed] = entries(site, "consent_refused"), entries(site, "enrolled")
    assert (refused["language"], agreed["consent"]) == ("es", True)
    assert "voiceprint" in agreed["wording"] != refused["wording"]
    assert agreed["recording_sha256"] != refused["recording_sha256"]


def test_an_occasion_takes_the_code_and_the_pin_and_erases_nothing():
    start = "press: 2, press: 1001#, press: $code"
    unsure = "{repeat: true, manner: unsure}"
    with runner(OWNER) as site:
        before = site.repository.existing("1001").enrolment
        play(site, f"operator: add-occasion 1001, {start}, say: {WRONG}, repeat", "denied")
        play(site, f"{start}, say: {PIN}, repeat", "denied", "bass")
        play(site, f"{start}, {{say: {PIN}, manner: unsure}}, {unsure}", "enrolled")
        play(site, f"{start}, expect: bad_code", "incomplete")
        after = site.repository.existing("1001").enrolment
        assert (after.pin, after.consented) == (before.pin, before.consented)
        assert after.voiceprint != before.voiceprint
        play(site, GET_IN)


def test_a_verdict_says_whether_the_call_came_from_the_enrolments_phone():
    with runner("accounts: [{number: 1001}]") as site:
        play(site, ENROL, "enrolled", caller="+34910000001")
        calls = [play(site, GET_IN, caller=each) for each in ("+34910000001", "+34600000002", "")]
    assert [each.details["other_phone"] for each in calls] == [False, True, None]
