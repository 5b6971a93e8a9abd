"""An impostor's voice is linked across accounts, listed, and sent to an agent."""

import itertools
from contextlib import contextmanager

from portero import Portero
from portero.accounts import expiry
from portero.accounts.repository import AccountRepository
from portero.accounts.watchlist import Watchlist
from portero.codecs.audio import RATE
from portero.config.settings import WatchlistSettings
from tests.callers import GET_IN, PIN, TO_THE_PIN, play, runner

SITE = f"""
accounts: [{{number: 1001, pin: {PIN}}}, {{number: 1002, pin: {PIN}, voice: tenor}}]
route: {{agent: "sip:help@x"}}
"""
SECOND = GET_IN.replace("1001", "1002")


@contextmanager
def watching():
    site = runner(SITE)
    site.settings = site.settings.model_copy(update={"watchlist": WatchlistSettings(enabled=True)})
    with site:
        yield site, Watchlist(site.repository, 90)


def test_by_default_no_impostors_voice_is_kept():
    with runner(SITE) as site:
        play(site, GET_IN, "denied", "bass")
        assert not list(site.repository.vault.sealed("watch/"))


def test_a_real_voice_is_linked_across_accounts_and_known_again_once_listed(say, neural):
    takes = itertools.count()

    def converse(talk, speaker):
        while talk.ask:
            talk.answer((say(speaker, talk.ask.digits or PIN, next(takes)), RATE))
        return talk.outcome

    with Portero(settings={"watchlist": {"enabled": True}}) as site:
        for number, owner in (("1", "theo"), ("2", "jackson")):
            site.accounts.add(number)
            converse(site.enrol(number, pin=PIN, consent="terms"), owner)
        for number, impostor in (("1", "george"), ("2", "george"), ("2", "lucas")):
            assert converse(site.verify(number), impostor) == "denied"
        watchlist = Watchlist(AccountRepository.open(site.settings), 90)
        *_, george = watchlist.voices()
        assert [attack.account for attack in george.attacks] == ["1", "2"]
        watchlist.list_voice(george.id, "ana")
        converse(site.verify("1"), "george")
        assert "watchlisted" in site.accounts.audit("1")[-1].details["reason"]
        assert converse(site.verify("2"), "jackson") == "granted"


def test_a_listed_voice_goes_to_an_agent_even_from_its_own_account_until_it_is_unlisted():
    with watching() as (site, watchlist):
        play(site, GET_IN, "denied", "tenor")
        [voice] = watchlist.voices()
        watchlist.list_voice(voice.id, "ana")
        made = play(site, f"{SECOND}, expect: to_agent", "denied", "tenor")
        assert (made.details["reason"], made.details["voice"]) == ("watchlisted", voice.id)
        watchlist.unlist_voice(voice.id, "ana")
        play(site, SECOND, voice="tenor")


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
