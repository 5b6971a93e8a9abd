"""An impostor's voice is linked across accounts, listed, and sent to an agent."""

from contextlib import contextmanager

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
def watching(head=SITE, kind=ScriptRunner):
    site = runner(head, kind)
    site.settings = site.settings.model_copy(update={"watchlist": WatchlistSettings(enabled=True)})
    with site:
        yield site, Watchlist(site.repository, 90)


def test_by_default_no_impostors_voice_is_kept():
    with runner(SITE) as site:
        play(site, GET_IN, "denied", "bass")
        assert not list(site.repository.vault.sealed("watch/"))


def test_a_real_voice_is_linked_across_accounts_and_once_listed_goes_to_an_agent(corpus, neural):
    theo, jackson, george, lucas = (
        corpus / "fsdd" / each for each in ("theo", "jackson", "george", "lucas")
    )
    head = SITE.replace(f"{PIN}}}", f"{PIN}, voice: {theo}}}").replace("tenor", str(jackson))
    with watching(head, AudioRunner) as (site, watchlist):
        for steps, voice in ((GET_IN, george), (SECOND, george), (SECOND, lucas)):
            play(site, steps, "denied", voice)
        *_, first = watchlist.voices()
        assert [attack.account for attack in first.attacks] == ["1001", "1002"]
        watchlist.list_voice(first.id, "ana")
        made = play(site, f"{GET_IN}, expect: to_agent", "denied", george)
        assert "watchlisted" in made.details["reason"]
        assert made.details["voice"] == first.id
        play(site, GET_IN, voice=theo)


def test_a_listed_voice_is_not_let_in_even_to_its_own_account_until_it_is_unlisted():
    with watching() as (site, watchlist):
        play(site, GET_IN, "denied", "tenor")
        [voice] = watchlist.voices()
        watchlist.list_voice(voice.id, "ana")
        assert play(site, SECOND, "denied", "tenor").details["reason"] == "watchlisted"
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
