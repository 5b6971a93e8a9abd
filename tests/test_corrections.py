"""A PIN that is taken back costs the owner nothing, and gains a thief nothing."""

import pytest

from portero.dialogs.actions import Ask
from tests.callers import PIN, TO_THE_PIN, play, runner

SLIP = "say: 402876, correct"


def failures(site):
    return site.repository.existing("1001").lockout.failures


def test_a_pin_that_is_taken_back_is_no_failure():
    with runner() as site:
        play(site, f"{TO_THE_PIN}, {SLIP}, say: {PIN}, repeat")
        assert failures(site) == 0
        assert "denied" not in [each.event for each in site.repository.trail("1001")]


def test_only_the_last_pin_is_tested():
    with runner() as site:
        play(site, f"{TO_THE_PIN}, say: {PIN}, correct, say: 402876, repeat", "denied")
        assert failures(site) == 1


def test_corrections_bring_no_new_digits_and_come_to_an_end():
    with runner() as site:
        made = play(site, f"{TO_THE_PIN}, {SLIP}, {SLIP}, {SLIP}, expect: goodbye", "incomplete")
    asks = [entry.action for entry in made.timeline if isinstance(entry.action, Ask)]
    drawn = [ask.digits for ask in asks if ask.digits]
    assert drawn == drawn[:1] * 3


@pytest.mark.parametrize("then", ["hang up", "{say: 593016, voice: bass}, hang up"])
def test_a_correction_is_no_way_to_hear_the_random_digits_for_free(then):
    with runner() as site:
        play(site, f"{TO_THE_PIN}, say: {PIN}, correct, {then}", "incomplete")
        assert site.repository.existing("1001").lockout.failures == 1


def test_a_correction_does_not_keep_the_random_digits_alive():
    with runner() as site:
        steps = f"{TO_THE_PIN}, say: {PIN}, wait: 1m, correct, say: {PIN}, wait: 1m, repeat"
        assert play(site, steps, "denied").details["reason"] == "expired"
