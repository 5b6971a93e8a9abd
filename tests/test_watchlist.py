"""An impostor's voice is linked across accounts, listed, and sent to an agent."""

from contextlib import contextmanager

import pytest

from portero.accounts import expiry
from portero.accounts.watchlist import Watchlist
from portero.config.settings import WatchlistSettings
from portero.simulation.audio import AudioRunner
from portero.simulation.runner import ScriptRunner
from tests.callers import GET_IN, PIN, TO_THE_PIN, play, runner

SITE = f"""
accounts: [{{number: 1001, pin: {PIN}}}, {{number: 1002, pin: {PIN}, voice: tenor}}]
route: {{agent: "sip:help@x"}}
"""
SECOND = GET_IN.replace("1001", "1002")


@contextmanager
def watching(kind=ScriptRunner):
    site = runner(SITE, kind)
    site.settings = site.settings.model_copy(update={"watchlist": WatchlistSettings(enabled=True)})
    with site:
        yield site, Watchlist(site.repository, 90)


def test_by_default_no_impostors_voice_is_kept():
    with runner(SITE) as site:
        play(site, GET_IN, "denied", "bass")
        assert not list(site.repository.vault.sealed("watch/"))


@pytest.mark.parametrize("kind", [ScriptRunner, AudioRunner])
def test_one_voice_is_linked_across_accounts_and_once_listed_goes_to_an_agent(kind, request):
    if kind is AudioRunner:
        request.getfixturevalue("neural")
    with watching(kind) as (site, watchlist):
        for steps, voice in ((GET_IN, "bass"), (SECOND, "bass"), (SECOND, "soprano")):
            play(site, steps, "denied", voice)
        _, bass = watchlist.voices()
        assert [attack.account for attack in bass.attacks] == ["1001", "1002"]
        watchlist.list_voice(bass.id, "ana")
        made = play(site, f"{GET_IN}, expect: to_agent", "denied", "bass")
        assert "watchlisted" in made.details["reason"]
        assert made.details["voice"] == bass.id
        play(site, GET_IN)
        watchlist.unlist_voice(bass.id, "ana")
        play(site, f"{GET_IN}, expect: ask_pin", "denied", "bass")


def test_the_voices_of_strangers_without_the_pin_and_of_owners_are_never_kept():
    with watching() as (site, watchlist):
        play(site, GET_IN)
        play(site, f"{TO_THE_PIN}, say: 593016, repeat", "denied", "bass")
        play(site, f"{TO_THE_PIN}, {{say: {PIN}, manner: replayed}}, repeat", "denied")
        play(
            site,
            f"{TO_THE_PIN}, {{say: {PIN}, manner: unsure}}, {{repeat: true, manner: unsure}}",
            "denied",
        )
        play(site, f"{TO_THE_PIN}, say: {PIN}, {{repeat: true, voice: bass}}", "denied")
        assert watchlist.voices() == []


def test_a_listed_voice_expires():
    with watching() as (site, watchlist):
        play(site, GET_IN, "denied", "bass")
        watchlist.list_voice(watchlist.voices()[0].id, "ana")
        play(site, "wait: 91d, hang up", "incomplete")
        expiry.expire(site.repository, site.settings)
        assert not list(site.repository.vault.sealed("watch/voice/"))
        play(site, f"{GET_IN}, expect: ask_pin", "denied", "bass")
