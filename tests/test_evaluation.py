import json
import math
import shutil
from importlib.metadata import version

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.mixture import GaussianMixture
from typer.testing import CliRunner

from portero.cli.main import app
from portero.engines.speaker.gmm import Gmm
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.errors import PorteroError
from portero.evaluation import fusion_tables, paper_tables, rates, rules, voice_tables
from portero.evaluation.rates import Scores, digit_errors
from tests.browser import shown
from tests.support import portero


def scores(owners, impostors):
    return Scores.of(
        [(s, str(n), str(n)) for n, s in enumerate(owners)] + [(s, "0", "x") for s in impostors]
    )


def test_rates_worked_by_hand():
    some = scores([1, 3, 4, 5], [-2, -1, 0, 2])
    assert some.eer() == 0.25
    assert some.min_dcf() == 0.25
    assert (some.false_accepts(2), some.false_rejects(3.5)) == (0.25, 0.5)
    assert scores([0], [0]).cllr() == 1
    assert scores([math.log(3)], [-math.log(3)]).cllr() == pytest.approx(math.log2(4 / 3))


def test_the_equal_error_rate_of_two_normal_curves_lies_in_its_interval():
    rng = np.random.default_rng(0)
    trials = [
        (rng.normal(2 * (a == b)), str(a), str(b))
        for a in range(30)
        for b in [a] * 20 + list(range(30))
    ]
    estimate = Scores.of(trials).estimate(Scores.eer)
    assert estimate.low < 0.1587 < estimate.high < estimate.low + 0.08


def test_a_rate_of_no_errors_has_the_interval_that_so_few_speakers_allow():
    perfect = Scores.of((float(a == b), str(a), str(b)) for a in range(10) for b in range(10))
    assert perfect.refused() == pytest.approx((0, 0, 0.3085), abs=1e-4)  # Clopper and Pearson's
    assert perfect.admitted() == pytest.approx((0, 0, 0.0787), abs=1e-4)  # of 45 pairs


@given(st.text("012", max_size=8), st.text("012", max_size=8))
def test_digit_errors_are_a_distance(a, b):
    assert digit_errors(a, b) == digit_errors(b, a) >= abs(len(a) - len(b))
    assert (digit_errors(a, b) == 0) == (a == b)


def test_the_papers_rules_against_values_worked_from_its_formulas():
    # (L - T) / |T| is 0.2 and -0.4, so that with a = 5, S is sigmoid(1) and sigmoid(-2).
    smooth = rules.smoothed(np.array([[2.4, -7.0]]), np.array([[2.0, -5.0]]))
    assert smooth[0] == pytest.approx([0.731059, 0.119203], abs=1e-6)
    assert (rules.permissive(smooth)[0], rules.restrictive(smooth)[0]) == (True, False)
    # With b = 2: sigmoid(2 × 0.750262) - 0.5, and sigmoid(2 × -0.325711) - 0.5.
    assert rules.algebraic(smooth, 0)[0] == pytest.approx(0.31765, abs=1e-5)
    assert rules.algebraic(smooth, 1)[0] == pytest.approx(-0.15733, abs=1e-5)
    assert rules.algebraic(smooth, 0.6)[0] == pytest.approx(0.03266, abs=1e-5)
    assert rules.perceptron(smooth, np.array([2, 1, -1]))[0] == pytest.approx(0.64137, abs=1e-5)


def test_the_perceptrons_first_step_is_the_papers():
    smooth, genuine = np.array([[1.0, 0.5], [0.0, 0.5]]), np.array([True, False])
    # The costs are 0.5 × 10 × ½ and 0.5 × 0.1 × ½, the errors -½ and ½, and the step 0.25 / 2.
    assert rules.train_perceptron(smooth, genuine, 0.5, steps=1) == pytest.approx(
        [0.15625, 0.07734375, 0.1546875]
    )


def test_a_speakers_threshold_is_the_papers():
    assert rules.speaker_threshold(np.array([4.0, 6.0]), np.array([1.0, 2.0])) == 3
    assert rules.speaker_threshold(np.array([4.0, 6.0]), np.array([1.0, 5.0])) == 4


def test_a_gmms_likelihood_agrees_with_scikit_learns():
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.normal(m, s, (500, 3)) for m, s in [(0, 1), (6, 2)]]).astype(
        np.float32
    )
    theirs = GaussianMixture(2, covariance_type="diag", random_state=0).fit(rows)
    assert Gmm.fit(rows, 2, rounds=40).likelihood(rows) == pytest.approx(
        theirs.score(rows), abs=0.02
    )
    assert np.ptp(Gmm.fit(rows, 2, tied=True).variances, axis=0).max() == 0


@pytest.fixture
def manifest(corpus, tmp_path):
    header, *rows = (corpus / "an4/manifest.tsv").read_text().splitlines()
    chosen = sorted({row.split("\t")[2] for row in rows if row[0] == "m"})[:5]
    (path := tmp_path / "<b>.tsv").write_text(
        "\n".join([header, *(f"{corpus}/an4/{r}" for r in rows if r.split("\t")[2] in chosen)])
    )
    return path


def test_a_report_has_the_papers_tables_and_shows_in_a_browser(
    manifest, tmp_path, neural, monkeypatch
):
    """In this process, with fewer rows and columns than a real report, to save time."""
    monkeypatch.setattr(voice_tables, "CODECS", ("alaw", "gsm"))
    monkeypatch.setattr(paper_tables, "SNRS", (0, 20))
    monkeypatch.setattr(paper_tables, "MOST_STRINGS", 10)
    monkeypatch.setattr(fusion_tables, "_ALPHAS", [0, 0.5, 1])
    monkeypatch.setattr(rates, "_RESAMPLES", 40)
    arguments = ["evaluate", manifest, "--out", tmp_path / "out", "--background-codec", "gsm"]
    assert CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).exit_code == 0
    tables = json.loads((tmp_path / "out/report.json").read_text())["tables"]
    best, *_ = tables["Telling voices apart"]
    assert best["EER"]["low"] <= best["EER"]["value"] < 0.1
    assert tables["The site's threshold"][0]["Trials"] == 20
    assert tables["Digit errors"][0]["Digits wrong"] < 0.1
    assert len(tables["The sweep over alpha"]) == 3
    assert [*tables["Enrolment codec by test codec"][1]] == ["Enrolled through", "alaw", "gsm"]
    gsm = tables["Recognition by codec and noise"][1]
    assert gsm["20 dB"] < gsm["0 dB"]
    page = shown(tmp_path / "out/report.html")
    assert "Occasions of training" in page
    assert (
        page.index("Owners were turned away")
        < page.index("rests on 5 speakers")
        < page.index("<table")
    )
    assert f"Portero {version('portero')} on 20" in page
    assert ">0 to 0<" not in page
    assert "&lt;b&gt;.tsv" in page


def past_calls(corpus, folder, count):
    folder.mkdir()
    for path in sorted(corpus.glob("strangers/*.flac"))[:count]:
        shutil.copy(path, folder)
    return folder


def test_calibrate_refuses_many_calls_of_too_few_people(corpus, tmp_path, neural):
    for path in list(past_calls(corpus, tmp_path / "calls", 4).iterdir()):
        for again in "ab":
            shutil.copy(path, path.with_stem(again + path.stem))
    refusal = portero("calibrate", "calls", cwd=tmp_path, status=2).stderr
    assert "12 calls have speech" in refusal
    assert not (tmp_path / "calibration.json").exists()


def test_past_calls_seed_a_first_accounts_threshold(corpus, tmp_path, neural):
    portero("calibrate", past_calls(corpus, tmp_path / "calls", 14), cwd=tmp_path)
    prior, seeded = (
        SpeakerVerifier.load(path).site({}).report(0.001).threshold
        for path in (None, tmp_path / "calibration.json")
    )
    assert 0.65 < seeded < prior - 0.05  # these readers are less alike than the prior allows for


@pytest.mark.parametrize(
    ("text", "message"),
    [("{}", "not a calibration"), ('{"version": 1, "fusions": {}}', "remove decision.calibration")],
)
def test_a_calibration_that_cannot_be_used_says_what_to_do(text, message, tmp_path):
    (tmp_path / "own.json").write_text(text)
    with pytest.raises(PorteroError, match=message):
        SpeakerVerifier.load(tmp_path / "own.json")
