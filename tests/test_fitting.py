"""A site fits the dialogue and its prompts to itself."""

import shutil

import pytest

from portero.config.settings import DialogueSettings
from portero.dialogs.actions import Prompt
from portero.dialogs.captions import caption
from portero.errors import PorteroError
from portero.ivr.prompts import Prompts
from portero.languages.language import SHIPPED
from portero.simulation.audio import AudioRunner
from portero.simulation.runner import ScriptRunner
from tests.callers import GET_IN, OWNER, PIN, TO_THE_PIN, play, runner
from tests.stores import operator
from tests.support import ROOT, portero

ASK_ACCOUNT, GOODBYE = Prompt("en", "ask_account"), Prompt("en", "goodbye")


def test_the_fitted_example_passes_as_audio(neural):
    portero("simulate", ROOT / "examples/scripts/fitted.yaml", "--audio")


def test_pound_takes_the_place_of_hash_in_the_text_and_the_audio():
    usual, pound = DialogueSettings(), DialogueSettings(hash_key="pound")
    assert caption([ASK_ACCOUNT], pound) == caption([ASK_ACCOUNT], usual).replace("hash", "pound")
    assert (
        Prompts(pound).audio(ASK_ACCOUNT).tobytes() != Prompts(usual).audio(ASK_ACCOUNT).tobytes()
    )


def test_a_new_text_keeps_the_others_and_needs_its_own_recording(tmp_path):
    (tmp_path / "en/prompts").mkdir(parents=True)
    (tmp_path / "en/prompts.toml").write_text('[prompts]\ngoodbye = "So long."')
    rules = DialogueSettings(folder=tmp_path)
    with pytest.raises(PorteroError, match="goodbye has a new text"):
        Prompts(rules)
    shutil.copy(SHIPPED / "es/prompts/goodbye.opus", tmp_path / "en/prompts")
    Prompts(rules)
    assert caption([Prompt("en", "ask_pin"), GOODBYE], rules) == "Please say your PIN. So long."


def test_a_sites_own_language_needs_only_the_prompts_that_its_dialogue_plays(tmp_path):
    shutil.copytree(SHIPPED / "es", tmp_path / "ast", ignore=shutil.ignore_patterns("greeting.*"))
    Prompts(DialogueSettings(folder=tmp_path, languages=["ast"]))
    with pytest.raises(PorteroError, match="no recording of greeting"):
        Prompts(DialogueSettings(folder=tmp_path, languages=["ast"], greeting=True))


def test_a_keyed_pin_is_not_enough_with_five_digits_even_where_a_spoken_one_needs_none():
    with runner(OWNER + "dialogue: {keypad_pin: true, random_digits: in-doubt}") as site:
        play(
            site, f"{TO_THE_PIN}, press: {PIN}, repeat, expect: repeat_more, hang up", "incomplete"
        )
        play(site, f"{TO_THE_PIN}, say: {PIN}")


@pytest.mark.parametrize("kind", [ScriptRunner, AudioRunner])
def test_a_call_through_the_language_menu_goes_on_in_that_language(kind):
    steps = "press: 9, expect: wrong_key, press: 3, press: 1, say: 1001, expect: ask_pin"
    with runner(OWNER, kind) as site:
        made = play(site, steps, "incomplete", dial="")
    assert (made.timeline[-1].action.prompts[0].language, made.account) == ("fr", "1001")


def test_a_suspended_account_sounds_like_any_denial_and_its_code_is_not_taken():
    with runner() as site:
        code = operator(site.repository).reset_pin("1001")
        usual = play(site, GET_IN, "denied", "bass")
        before = site.repository.existing("1001")
        site.repository.write("", lambda t: t.save(before, before.but(suspended=True)))
        made = play(site, GET_IN, "denied")
        assert made.details["reason"] == "suspended"
        assert [each.step for each in made.timeline] == [each.step for each in usual.timeline]
        play(site, f"press: 2, press: 1001#, press: {code}, expect: bad_code", "incomplete")
