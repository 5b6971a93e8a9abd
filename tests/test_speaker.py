import csv
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from portero.auth.fusion import Voice, VoiceScores
from portero.codecs import files
from portero.codecs.audio import silence
from portero.engines import hub
from portero.engines.speaker import campp
from portero.engines.speaker.calibration import Calibration
from portero.engines.speaker.neighbours import Neighbours
from portero.engines.speaker.voiceprint import SpeakerStats, Voiceprint, pooled
from portero.engines.spectra import unit
from portero.errors import PorteroError
from portero.evaluation.conditions import in_babble
from portero.languages.language import language
from portero.simulation.audio import AudioRunner
from portero.simulation.voices import Splicer
from tests.callers import GET_IN, OWNER, PIN, accounts, play, runner
from tests.support import portero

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
    assert np.mean(accepted(rows, owners=True)) > 0.7


def test_the_built_in_verifier_alone_lets_no_more_in(site, without_campp):
    rows = scores(*site[:2])
    assert not any(accepted(rows, owners=False))
    assert any(accepted(rows, owners=True))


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
    verifier, sample = engines.verifier, engines.verifier.sample(audio)
    with pytest.raises(PorteroError):
        verifier.enrol(sample)
    assert verifier.claim(verifier.stranger(0)).llr(sample) == -math.inf


def test_a_score_that_is_not_a_number_is_no_match(engines, say):
    verifier, sample = engines.verifier, engines.verifier.sample(say("theo", PIN, 0))
    broken = SpeakerStats(
        sample.seconds, sample.snr, {name: each * np.nan for name, each in sample.summaries.items()}
    )
    assert verifier.claim(verifier.enrol(sample)).llr(broken) == -math.inf


@given(*[st.floats(allow_nan=True)] * 3)
def test_the_voice_is_the_owners_only_if_every_part_agrees(together, answers, weakest):
    if VoiceScores(together, answers, weakest, 5).voice is Voice.OWNER:
        assert together >= 5
        assert answers > 0
        assert weakest > -10


@given(st.lists(st.floats(0.5, 30), max_size=60))
def test_what_is_learnt_never_outweighs_the_enrolment(occasions):
    voiceprint = Voiceprint(10, 30, {"v": np.array([10, 0], np.float32)})
    for seconds in occasions:
        voiceprint = Voiceprint.load(
            voiceprint.learning(
                SpeakerStats(seconds, 30, {"v": np.array([0, seconds], np.float32)})
            ).dump()
        )
    enrolled, learnt = voiceprint.summary("v")
    assert enrolled == 10
    assert learnt <= 10.001


def test_a_confident_grant_is_learnt_from(neural):
    with runner(OWNER, AudioRunner) as site:
        play(site, GET_IN)
        assert Voiceprint.load(site.repository.existing("1001").enrolment.voiceprint).learnt


def test_an_account_is_checked_by_every_verifier_it_enrolled_with_or_not_granted(neural, engines):
    from portero.auth.services import Services

    with runner(OWNER, AudioRunner) as site:
        site.services = Services(site.settings, site.repository, engines.verifier.only("gmm"))
        assert play(site, GET_IN, "denied").details["reason"] == "verifier_missing"


def test_the_rebuilt_network_gives_what_the_published_one_does(neural, say):
    audio, model = say("theo", PIN, 0)[:16_000], campp.MODEL.fetch()
    published = hub.Session(model)(x=campp.picture(campp.banks(audio)).mT)
    rebuilt = campp.Network(model, adapter=None)(audio)
    assert unit(published.clip(0)) @ unit(rebuilt.clip(0)) > 0.98


def test_the_adapter_brings_a_voice_in_babble_closer_to_itself(neural, say):
    rng, talk = np.random.default_rng(0), [say(man, PIN, 3) for man in ("lucas", "nicolas")]
    takes = [say(man, PIN, 0) for man in ("george", "jackson", "theo")]
    noisy = [in_babble(take, talk, rng) for take in takes]

    def lead(network):
        likeness = np.array(list(map(network, takes))) @ np.array(list(map(network, noisy))).T
        return likeness.diagonal().mean() - likeness[~np.eye(3, dtype=bool)].mean()

    model = campp.MODEL.fetch()
    assert lead(campp.Network(model)) > lead(campp.Network(model, adapter=None))


def test_a_site_of_voices_unlike_the_owners_does_not_lower_the_bar(engines, say):
    verifier = engines.verifier

    def models(audio):
        return verifier.models(verifier.enrol(verifier.sample(audio)))

    men = verifier.cohort(
        {f"{man}{n}": models(say(man, PIN, n)) for man in MEN[1:] for n in range(4)}
    )
    assert men.near(models(Splicer(language("en"), Path())(PIN, "soprano"))).trust == 0
    assert men.near(models(say("theo", PIN, 9))).trust > 0


def test_an_owners_other_accounts_do_not_count_against_them(neural):
    with runner(accounts(5), AudioRunner) as site:
        play(site, GET_IN)
        assert Neighbours.load(play(site, GET_IN).cohort_used["1001"]).trust == 0


def test_more_speech_is_more_evidence(engines, say):
    verifier = engines.verifier
    claim = verifier.claim(
        verifier.enrol(pooled(verifier.sample(say("theo", PIN, n)) for n in range(3)))
    )
    parts = [verifier.sample(say("theo", digits, 9)) for digits in ("40", "28", "71")]
    assert claim.llr(pooled(parts)) > np.mean([claim.llr(part) for part in parts])


@pytest.mark.parametrize("key", ["margin", "no_cohort"])
def test_a_calibration_that_lacks_a_margin_is_refused(key, tmp_path):
    own = Calibration.load().model_dump_json(exclude={"fusions": {"gmm": {key}}})
    (tmp_path / "own.json").write_text(own)
    with pytest.raises(PorteroError, match="not a calibration"):
        Calibration.load(tmp_path / "own.json")
