"""A PIN that is taken back costs the owner nothing, and gains a thief nothing."""

from portero.dialogs.actions import Ask
from tests.callers import PIN, TO_THE_PIN, play, runner

SLIP = "say: 402876, correct"


def failures(site):
    return site.repository.existing("1001").lockout.failures


def test_a_pin_that_is_taken_back_is_no_failure():
    with runner() as site:
        play(site, f"{TO_THE_PIN}, {SLIP}, hang up", "incomplete")
        assert failures(site) == 0
        play(site, f"{TO_THE_PIN}, say: 402876, hang up", "incomplete")
        assert failures(site) == 1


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
