import csv
import itertools
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from portero.auth.fusion import Voice, VoiceScores
from portero.auth.services import Services
from portero.codecs import files
from portero.codecs.audio import silence
from portero.engines import hub
from portero.engines.activity import speech_in
from portero.engines.speaker import campp
from portero.engines.speaker.campp_graph import network_graph
from portero.engines.speaker.voiceprint import (
    MOST_OCCASIONS,
    Occasion,
    SpeakerStats,
    Voiceprint,
    pooled,
)
from portero.engines.spectra import unit
from portero.errors import PorteroError
from portero.evaluation.conditions import in_babble
from portero.evaluation.voice_tables import is_granted
from portero.languages.language import language
from portero.simulation.audio import AudioRunner
from portero.simulation.script import ScriptedAccount
from portero.simulation.voices import Splicer
from tests.callers import GET_IN, OWNER, PIN, accounts, play, runner
from tests.support import portero
from training.activations import ExactNetwork

MEN = ["george", "jackson", "lucas", "nicolas", "theo", "yweweler"]


def table(path, rows):
    path.write_text("speaker\tpath\n" + "".join(f"{speaker}\t{file}\n" for speaker, file in rows))
    return path


def scores(*arguments, **options):
    return list(
        csv.DictReader(portero("score", *arguments, **options).stdout.splitlines(), delimiter="\t")
    )


@pytest.fixture
def site(say, tmp_path):
    """Six men enrolled on G.711, each calling on GSM as every one of them."""
    enrolments, trials = [], []
    for man in MEN:
        for take, digits in enumerate([PIN, PIN, PIN, "70492", "15836"]):
            files.write(tmp_path / f"{man}{take}.wav", [say(man, digits, take)])
            enrolments.append((man, f"{man}{take}.wav"))
        for take in (10, 11, 12):
            files.write(tmp_path / f"{man}{take}.wav", [say(man, PIN, take, "gsm")])
            trials += [(claim, f"{man}{take}.wav") for claim in MEN]
    return table(tmp_path / "enrol.tsv", enrolments), table(tmp_path / "trials.tsv", trials), trials


def accepted(rows, *, owners):
    return [
        row["accept"] == "1" for row in rows if row["path"].startswith(row["speaker"]) == owners
    ]


def test_owners_are_accepted_and_impostors_with_the_pin_are_not(site, neural):
    rows = scores(*site[:2])
    assert [(row["speaker"], row["path"]) for row in rows] == site[2]
    assert not any(accepted(rows, owners=False))
    assert np.mean(accepted(rows, owners=True)) > 0.9


def test_the_built_in_verifier_alone_passes_owners_through_another_codec(site, without_campp):
    rows = scores(*site[:2])
    assert not any(accepted(rows, owners=False))
    assert np.mean(accepted(rows, owners=True)) > 0.5


def test_a_trial_that_cannot_be_scored_is_never_accepted_and_the_rest_go_on(corpus, say, tmp_path):
    files.write(tmp_path / "own.wav", [say("theo", PIN, 0)])
    files.write(tmp_path / "zero.wav", [silence(3)])
    noise = corpus / "noise/ambient/rain.flac"
    enrol = table(tmp_path / "enrol.tsv", [("theo", "own.wav"), ("rain", noise)])
    claims = [
        ("theo", "zero.wav"),
        ("theo", noise),
        ("rain", noise),
        ("theo", "absent.wav"),
        ("nobody", "own.wav"),
    ]
    rows = scores(enrol, table(tmp_path / "trials.tsv", [*claims, ("theo", "own.wav")]), status=2)
    assert [(row["llr"], row["accept"]) for row in rows[:-1]] == [("", "0")] * 5
    assert float(rows[-1]["llr"]) > 0


@pytest.mark.parametrize("audio", [silence(0), silence(3), np.full(24_000, 0.5, np.float32)])
def test_empty_audio_is_never_enrolled_and_never_matches(engines, audio):
    verifier, stats = engines.verifier, engines.verifier.measure(audio)
    with pytest.raises(PorteroError):
        verifier.enrol(stats)
    owner = verifier.enrol(verifier.measure(Splicer(language("en"), Path())(PIN, "alto")))
    assert verifier.claim(owner).llr(stats) == -math.inf


def test_a_score_that_is_not_a_number_is_no_match(engines, say):
    verifier, stats = engines.verifier, engines.verifier.measure(say("theo", PIN, 0))
    broken = SpeakerStats(
        stats.seconds, stats.snr, {name: each * np.nan for name, each in stats.summaries.items()}
    )
    assert verifier.claim(verifier.enrol(stats)).llr(broken) == -math.inf


@pytest.mark.parametrize(
    ("together", "answers", "weakest", "voice"),
    [
        (5, 1.5, -4.5, Voice.OWNER),
        (5, None, 0, Voice.OWNER),
        (4.99, 9, 0, Voice.IN_DOUBT),
        (9, 1.49, 0, Voice.IN_DOUBT),
        (9, math.nan, 0, Voice.IN_DOUBT),
        (-3, 9, 0, Voice.IN_DOUBT),
        (-3.01, 9, 0, Voice.OTHER),
        (9, 9, -4.51, Voice.OTHER),
        (math.nan, 9, 0, Voice.OTHER),
        (9, 9, math.nan, Voice.OTHER),
    ],
)
def test_the_voice_is_the_owners_only_if_every_part_agrees(together, answers, weakest, voice):
    assert VoiceScores(together, answers, weakest, threshold=5).voice is voice


def of_one_take(summary):
    return Voiceprint({"v": "1"}, (Occasion(10, 30, {"v": np.array([summary], np.float32)}),))


def test_a_voiceprint_keeps_its_enrolment_and_its_latest_occasions():
    voiceprint = of_one_take([1, 0])
    for day in range(1, 10):
        voiceprint = Voiceprint.load(voiceprint.with_occasion_of(of_one_take([0, day])).dump())
    assert len(voiceprint.occasions) == MOST_OCCASIONS
    assert voiceprint.summary("v").tolist() == [1, 7 + 8 + 9]


@given(st.lists(st.floats(0.5, 30), max_size=60))
def test_what_is_learnt_never_outweighs_the_enrolment(occasions):
    voiceprint = of_one_take([10, 0])
    for seconds in occasions:
        voiceprint = Voiceprint.load(
            voiceprint.learning(
                SpeakerStats(seconds, 30, {"v": np.array([0, seconds], np.float32)})
            ).dump()
        )
    enrolled, learnt = voiceprint.summary("v")
    assert enrolled == 10
    assert learnt <= 10.05  # voiceprints are stored at half precision


def test_a_confident_grant_is_learnt_from(neural):
    with runner(OWNER, AudioRunner) as site:
        play(site, GET_IN)
        voiceprint = Voiceprint.load(site.repository.existing("1001").enrolment.voiceprint)
        assert list(voiceprint.learnt) == ["campp"]  # the built-in verifier did not have to run


def test_an_account_is_checked_by_every_verifier_it_enrolled_with_or_not_granted(neural, engines):
    with runner(OWNER, AudioRunner) as site:
        site.services = Services(site.settings, site.repository, engines.verifier.only("gmm"))
        assert play(site, GET_IN, "denied").details["reason"] == "verifier_missing"


def test_the_rebuilt_network_gives_what_the_published_one_does(neural, say):
    audio, model = say("theo", PIN, 0)[:16_000], campp.MODEL.fetch()
    published = hub.Session(model)(x=campp.picture(campp.banks(audio)).mT)
    rebuilt = ExactNetwork(model, adapter=None)(audio)
    assert unit(published.clip(0)) @ unit(rebuilt.clip(0)) > 0.999


@pytest.mark.parametrize("man", ["george", "theo"])
def test_eight_bits_change_an_embedding_very_little(neural, say, man):
    audio, model = speech_in(say(man, PIN, 0, "gsm")).whole, campp.MODEL.fetch()
    assert campp.Network(model)(audio) @ ExactNetwork(model)(audio) > 0.993


def test_no_sum_overflows_on_a_processor_without_vnni(neural):
    """It adds the products of two neighbouring channels in 16 bits."""
    graph = onnx.load_from_string(
        network_graph(campp.MODEL.fetch(), campp.ADAPTER, campp.ACTIVATIONS)
    ).graph
    arrays = (onnx.numpy_helper.to_array(each) for each in graph.initializer)
    weights = [each.astype(int) for each in arrays if each.dtype == np.int8 and each.ndim == 4]
    assert len(weights) == 119
    assert max(np.abs(each[:, ::2] + each[:, 1::2]).max() for each in weights) * 255 < 2**15


def test_the_adapter_brings_a_voice_in_babble_closer_to_itself(neural, say):
    rng, talk = np.random.default_rng(0), [say(man, PIN, 3) for man in ("lucas", "nicolas")]
    takes = [say(man, PIN, 0) for man in ("george", "jackson", "theo")]
    noisy = [in_babble(take, talk, rng) for take in takes]

    def lead(network):
        likeness = np.array(list(map(network, takes))) @ np.array(list(map(network, noisy))).T
        return likeness.diagonal().mean() - likeness[~np.eye(3, dtype=bool)].mean()

    model = campp.MODEL.fetch()
    assert lead(campp.Network(model)) > lead(ExactNetwork(model, adapter=None))


@pytest.mark.parametrize("neural", [True, False], ids=["best", "built-in"])
def test_an_owners_other_accounts_do_not_move_their_threshold(engines, neural):
    verifier = engines.verifier if neural else engines.verifier.only("gmm")
    with runner(accounts(5), AudioRunner) as site:
        site.services = Services(site.settings, site.repository, verifier)
        assert site.services.cohort.report(0.001).measured == 0


def test_a_voiceprint_of_other_weights_is_not_checked(engines):
    verifier = engines.verifier
    takes = [verifier.measure(Splicer(language("en"), Path(), n)(PIN, "alto")) for n in range(3)]
    voiceprint = Voiceprint.load(verifier.enrol(*takes).dump())
    assert verifier.can_check(voiceprint)
    assert not verifier.can_check(replace(voiceprint, models={"gmm": "gmm-0"}))


def test_an_account_gains_campp_at_a_confident_grant_and_then_needs_it(engines, neural):
    built_in = engines.verifier.only("gmm")
    with runner("", AudioRunner) as site:
        site.services = Services(site.settings, site.repository, built_in)
        site._add(ScriptedAccount(number="1001", pin=PIN))

        def models():
            return set(
                Voiceprint.load(site.repository.existing("1001").enrolment.voiceprint).models
            )

        site.services = Services(site.settings, site.repository, engines.verifier)
        play(site, GET_IN, "denied", "tenor")
        assert models() == {"gmm"}
        play(site, GET_IN)
        assert models() == {"campp", "gmm"}
        assert list(play(site, GET_IN).cohort_used) == ["1001/campp"]


@pytest.mark.parametrize("code", ["en", "eu"])
def test_each_voice_of_the_scripts_gets_into_its_own_account_alone(engines, code):
    """The Basque tenor and bass are the most alike of them all."""
    verifier, say = engines.verifier, Splicer(language(code), Path())
    takes, calls = {}, {}
    for voice in ("alto", "soprano", "tenor", "bass"):
        audios = [say(digits, voice) for digits in (PIN, PIN, PIN, "70492", "15836")]
        takes[voice] = [verifier.for_enrolment(each, verifier.measure(each)) for each in audios]
        calls[voice] = [verifier.measure(say(digits, voice)) for digits in (PIN, "93517", "20648")]
    for alone, owner in itertools.product(map(verifier.only, verifier.names), takes):
        claim = alone.claim(alone.enrol(*takes[owner]))
        assert [voice for voice, said in calls.items() if is_granted(claim, said, 0.001)] == [owner]


def test_more_speech_is_more_evidence(engines, say):
    verifier = engines.verifier
    claim = verifier.claim(
        verifier.enrol(pooled(verifier.measure(say("theo", PIN, n)) for n in range(3)))
    )
    parts = [verifier.measure(say("theo", digits, 9)) for digits in ("40", "28", "71")]
    assert claim.llr(pooled(parts)) > np.mean([claim.llr(part) for part in parts])
