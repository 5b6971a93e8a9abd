"""A program uses `portero.Portero`, with no server."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import jwt
import numpy as np
import pytest
import soundfile
import soxr

import portero
from portero import BadInput, ConversationOver, NoSuchAccount, Portero
from portero.codecs import files
from portero.codecs.audio import RATE, silence, to_pcm
from portero.languages.language import language
from portero.simulation.voices import Splicer
from tests import support
from tests.callers import PIN

NEW_PIN = "938156"


@pytest.fixture
def speak(engines):
    """Synthetic speech, never the same twice."""
    return Splicer(language("en"), Path(), seed=3)


@pytest.fixture
def site(speak):
    with Portero() as site:
        site.accounts.add("1001")
        assert converse(site.enrol("1001", pin=PIN, consent="terms-1"), speak) == "enrolled"
        yield site


@pytest.fixture
def same_digits(monkeypatch):
    """Or which digits a conversation gets would depend on the order of the threads."""
    drawing = SimpleNamespace(SystemRandom=lambda: random.Random(0))
    monkeypatch.setattr("portero.dialogs.state.secrets", drawing)


def converse(talk, speak, voice="alto", pins=(PIN,) * 3):
    pins = iter(pins)
    while ask := talk.ask:
        said = "name" if ask.kind == "name" else ask.digits or next(pins)
        talk.answer((speak(said, voice), RATE))
    return talk.outcome


def test_the_owner_gets_a_token_and_another_voice_gets_one_attempt(site, speak):
    talk = site.verify("1001", reference="order-7")
    assert (talk.ask.kind, talk.ask.text, talk.outcome) == ("pin", "Please say your PIN.", None)
    assert converse(talk, speak) == "granted"
    claims = jwt.decode(talk.token, site.public_key(), ["EdDSA"], audience="portero", leeway=600)
    assert (claims["sub"], claims["reference"], claims["call"]) == ("1001", "order-7", talk.id)
    assert converse(other := site.verify("1001"), speak, "bass") == "denied"
    assert other.token is None
    assert converse(site.verify("4040"), speak) == "denied"
    trail = {each.event: each.details for each in site.accounts.audit("1001")}
    assert (trail["enrolled"]["wording"], trail["granted"]["reference"]) == ("terms-1", "order-7")
    assert json.loads(support.portero("accounts", "list", "--json").stdout)["alerts"] == 1


def test_a_pin_is_changed_only_after_the_old_one_is_verified(site, speak):
    assert converse(site.change_pin("1001", pin=NEW_PIN), speak, pins=[NEW_PIN]) == "denied"
    talk = site.change_pin("1001", pin=NEW_PIN)
    assert converse(talk, speak, pins=[PIN, *[NEW_PIN] * 3]) == "pin_changed"
    assert talk.token is None
    assert converse(site.verify("1001"), speak, pins=[NEW_PIN]) == "granted"


def test_an_occasion_is_added_with_an_operators_code(site, speak):
    code = site.accounts.add_occasion("1001")
    assert converse(site.add_occasion("1001", code=code), speak) == "enrolled"
    with pytest.raises(BadInput, match="not valid"):
        site.add_occasion("1001", code=code)


def test_the_name_is_asked_for_only_where_callers_are_found_by_name(tmp_path, speak, home):
    with Portero(tmp_path / "own", {"dialogue": {"by_name": True}}) as site:
        site.accounts.add("7")
        assert (talk := site.enrol("7", pin=PIN, consent="terms-1")).ask.kind == "name"
        assert converse(talk, speak) == "enrolled"
    assert not list(home.iterdir())


def test_audio_comes_as_a_path_as_bytes_or_as_samples_at_any_rate(site, speak, tmp_path):
    files.write(path := tmp_path / "pin.flac", [audio := speak(PIN, "alto")])
    wide = soxr.resample(audio, RATE, 44_100)
    soundfile.write(stereo := tmp_path / "stereo.wav", np.transpose([0 * wide, wide]), 44_100)
    pcm = np.frombuffer(to_pcm(wide), "<i2")
    for form in (path, str(path), stereo.read_bytes(), (pcm, 44_100), (audio.tolist(), RATE)):
        (talk := site.verify("4040")).answer(form)
        assert talk.ask.kind == "digits"


def test_bad_audio_gets_the_question_again_with_the_reason_three_times(site, speak):
    talk = site.verify("1001", language="es")
    talk.answer((silence(2), RATE))
    assert talk.ask.text.startswith(language("es").texts["no_number"])
    talk.answer((silence(0), RATE))
    talk.answer((silence(2), RATE))
    assert (talk.ask, talk.outcome) == (None, "incomplete")
    with pytest.raises(ConversationOver, match="start another"):
        talk.answer((silence(2), RATE))


def test_wrong_use_says_what_to_do_and_changes_nothing(site):
    site.accounts.add("1002")
    talk = site.verify("1001")
    two_people = np.random.default_rng(0).normal(0, 0.1, (RATE, 2))
    for error, message, act in [
        (NoSuchAccount, "no account 9", lambda: site.enrol("9", pin=PIN, consent="a")),
        (BadInput, "enrolled already", lambda: site.enrol("1001", pin=PIN, consent="a")),
        (BadInput, "too easy", lambda: site.enrol("1002", pin="123456", consent="a")),
        (BadInput, "6 digits", lambda: site.change_pin("1001", pin="4028")),
        (BadInput, "should be a string", lambda: site.enrol("1002", pin=402871, consent="a")),
        (BadInput, "needs consent", lambda: site.enrol("1002", pin=PIN, consent="")),
        (BadInput, "choose from en", lambda: site.verify("1001", language="xx")),
        (BadInput, "printable", lambda: site.verify("1001", reference="a\r\nb")),
        (BadInput, "not audio", lambda: talk.answer(b"some text, and no audio")),
        (BadInput, "No such file", lambda: talk.answer("absent.wav")),
        (BadInput, r"\(samples, rate\)", lambda: talk.answer(silence(1))),
        (BadInput, "finite", lambda: talk.answer((silence(1) + np.nan, RATE))),
        (BadInput, "up to 60 s", lambda: talk.answer((silence(61), RATE))),
        (BadInput, "two sides differ", lambda: talk.answer((two_people, RATE))),
    ]:
        with pytest.raises(error, match=message):
            act()
    assert talk.ask.text == "Please say your PIN."


def test_a_conversation_that_is_left_is_settled_as_a_hang_up_and_later_forgotten(
    site, speak, clock
):
    site._repository.clock = clock
    (left := site.verify("1001")).answer((speak(PIN, "bass"), RATE))
    clock.ahead = 601
    site.verify("1001")
    assert [each.event for each in site.accounts.audit("1001")][-3:] == [
        "denied",
        "alert",
        "call_ended",
    ]
    assert left.outcome == "incomplete"
    clock.ahead = 2 * 3600
    site.close()
    assert not list(site._repository.vault.sealed("conversation"))


def test_threads_share_one_portero_and_two_answers_to_one_question_count_once(
    site, speak, same_digits
):
    def enrol_and_verify(number):
        own = Splicer(language("en"), Path(), seed=int(number))
        site.accounts.add(number)
        return converse(site.enrol(number, pin=PIN, consent="a"), own), converse(
            site.verify(number), own
        )

    talk, takes = site.verify("1001"), [speak(PIN, "alto") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(enrol_and_verify, "2345")) == {("enrolled", "granted")}
        answers = [pool.submit(talk.answer, (take, RATE)) for take in takes[:3]]
    assert {type(each.exception()) for each in answers} - {ConversationOver} == {type(None)}
    assert [each.event for each in site.accounts.audit("1001")].count("attempt") == 1


def test_one_recording_sent_in_two_conversations_at_once_passes_in_one(site, speak, same_digits):
    talks, recording = [site.verify("1001") for _ in range(2)], (speak(PIN, "alto"), RATE)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda talk: talk.answer(recording), talks))
    assert sorted(converse(talk, speak) for talk in talks) == ["denied", "granted"]


def test_an_ivr_may_leave_out_an_accounts_leading_zeros(speak):
    with Portero(settings={"dialogue": {"account_length": 5}}) as site:
        site.accounts.add("00310")
        assert site.enrol("310", pin=PIN, consent="a").ask.kind == "pin"
        assert site.accounts.get("310").number == "00310"


def test_compare_tells_one_real_voice_from_two(say, neural, tmp_path):
    for name, (speaker, take) in {"a": ("theo", 0), "b": ("theo", 1), "c": ("george", 1)}.items():
        files.write(tmp_path / f"{name}.wav", [say(speaker, "0123456789", take)])
    files.write(tmp_path / "d.wav", [silence(2)])
    assert "the same voice" in support.portero("compare", "a.wav", "b.wav", cwd=tmp_path).stdout
    other = support.portero("compare", "a.wav", "c.wav", "--json", cwd=tmp_path, status=1)
    assert json.loads(other.stdout)["llr"] < 0
    assert (
        "d.wav: has no speech"
        in support.portero("compare", "a.wav", "d.wav", cwd=tmp_path, status=2).stderr
    )


def test_the_api_is_typed_and_a_verification_loads_no_large_library_that_it_can_do_without(site):
    program = """
import sys, numpy, portero, threadpoolctl
from portero.engines.freshness import Fingerprinter
before, noise = threadpoolctl.threadpool_info(), numpy.random.default_rng(0).normal(0, 0.1, 9000)
portero.Portero().verify("1001").answer((noise, 8000))
assert threadpoolctl.threadpool_info() == before
(heard := Fingerprinter(noise.astype("f"))).repeats([heard.fingerprint()])
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pjsua2", "fastapi", "portero.ivr", "scipy", "sklearn", "onnx"} & set(loaded)
    assert Path(portero.__file__).with_name("py.typed").exists()
