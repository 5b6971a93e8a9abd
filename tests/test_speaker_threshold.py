"""The site's threshold, on made-up embeddings whose impostors' scores are known."""

import numpy as np
import pytest

from portero.accounts.repository import AccountRepository
from portero.accounts.vault import Vault
from portero.auth.cohort import Cohort
from portero.engines.speaker import calibration
from portero.engines.speaker.scoring import CosineVerifier
from portero.engines.speaker.threshold import Backend
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import SpeakerStats
from portero.engines.spectra import unit
from tests.callers import runner

CALIBRATION = calibration.shipped()["campp"]
SIZE = 192


class Embeddings(CosineVerifier):
    model = "made up"


VERIFIER = SpeakerVerifier({"v": Backend(Embeddings(), CALIBRATION, np.eye(SIZE)[-1:])})


class People:
    """Of two sexes. Voices of one sex have a mean cosine of `alike`, and vary as real ones do."""

    def __init__(self, alike=0.4, seed=0):
        self.rng, self.alike = np.random.default_rng(seed), alike
        self.axes = unit(self.rng.normal(size=(3, SIZE)))

    def voice(self, sex=0):
        own = unit(np.pad(self.rng.normal(size=40), (0, SIZE - 40)))
        shared = unit(self.axes[2] + 0.8 * self.axes[sex])
        return unit(np.sqrt(self.alike) * shared + np.sqrt(1 - self.alike) * own)

    def voices(self, count):
        return [self.voice(n % 2) for n in range(count)]

    def on_another_day(self, voice):
        return unit(voice + 0.45 * unit(self.rng.normal(size=SIZE)))


def enrolled(voice, seconds=12):
    return VERIFIER.enrol(SpeakerStats(seconds, 30, {"v": voice.astype(np.float32)}))


def site(voices, languages=None):
    members = {
        str(n): VERIFIER.member(enrolled(voice), languages[n] if languages else "")
        for n, voice in enumerate(voices)
    }
    return VERIFIER.site(members)


def threshold(voices, languages=None):
    """Of the first account."""
    language = languages[0] if languages else ""
    claim = VERIFIER.claim(enrolled(voices[0]), site(voices, languages), "0", language)
    return claim.normalisation.threshold


@pytest.mark.parametrize("alike", [0.35, 0.5, 0.62])
@pytest.mark.parametrize("accounts", [10, 60, 200])
def test_the_rate_holds_however_alike_a_sites_callers_are(alike, accounts):
    people, passed = People(alike), []
    impostors = np.array([people.voice() for _ in range(3000)])
    for _ in range(200 // accounts):
        voices = people.voices(accounts)
        own = site(voices)
        for n in range(0, accounts, 4):
            claim = VERIFIER.claim(enrolled(voices[n]), own, str(n))
            passed.append(claim.scores(impostors, 5, 30) >= claim.normalisation.threshold)
    assert 0.00003 < np.mean(passed) < 0.002


def test_the_prior_hands_over_in_small_steps():
    voices = People().voices(60)
    thresholds = [threshold(voices[:count]) for count in range(1, 61)]
    assert thresholds[0] == CALIBRATION.prior[1]
    assert thresholds[-1] < thresholds[0] - 0.2
    assert np.abs(np.diff(thresholds)).max() < 0.15


@pytest.mark.parametrize("whose", [0, 1, 2], ids=["the owner", "the other sex", "the same sex"])
def test_one_person_with_a_hundred_accounts_counts_once(whose):
    people = People()
    voices = people.voices(20)
    more = [people.on_another_day(voices[whose]) for _ in range(100)]
    assert threshold(voices + more) == pytest.approx(threshold(voices), abs=0.02)
    assert site(voices + more).report(0.001).voices == 20


@pytest.mark.parametrize("accounts", [1, 10])
def test_odd_enrolments_do_not_loosen_the_threshold(accounts):
    people = People()
    voices = people.voices(accounts)
    odd = [*unit(people.rng.normal(size=(8, SIZE))), np.full(SIZE, np.nan)]
    assert threshold(voices + odd) == pytest.approx(threshold(voices))


def test_enrolments_of_a_moment_do_not_count():
    members = {str(n): VERIFIER.member(enrolled(v, 1)) for n, v in enumerate(People().voices(20))}
    assert VERIFIER.site(members).report(0.001).measured == 0


def test_no_site_takes_the_threshold_past_its_floor_or_its_ceiling():
    assert threshold(People(0.1).voices(40)) >= CALIBRATION.floor
    assert threshold(People(0.76).voices(40)) == pytest.approx(CALIBRATION.ceiling, abs=0.01)


def test_a_woman_at_a_site_of_men_is_kept_as_safe_as_they_are():
    people = People()
    men = [people.voice(1) for _ in range(40)]
    assert threshold([people.voice(0), *men]) > threshold(men) - 0.05


def test_each_language_has_its_own_threshold():
    close, far = People(0.6).voices(15), People(0.35, seed=1).voices(100)
    assert threshold(close + far, ["eu"] * 15 + ["es"] * 100) == threshold(close)
    assert threshold(far + close, ["es"] * 100 + ["eu"] * 15) == threshold(far) < threshold(close)


@pytest.mark.parametrize("alike", [0.4, 0.6])
def test_the_reported_rate_is_near_that_of_new_impostors(alike):
    people = People(alike)
    report = site(people.voices(100)).report(0.02)
    owners, impostors = (np.array([people.voice() for _ in range(500)]) for _ in "ab")
    rate = np.mean(owners @ impostors.T >= report.threshold)
    assert (report.accounts, report.trials) == (100, report.voices * (report.voices - 1))
    assert 0 < report.low < report.false_accept_rate < report.high
    assert rate / 3 < report.false_accept_rate < rate * 3


def test_a_stricter_setting_raises_the_threshold():
    own = site(People().voices(30))
    assert own.report(0.0001).threshold > own.report(0.001).threshold
    assert own.report(0.0001).false_accept_rate < own.report(0.001).false_accept_rate


def test_every_host_samples_the_same_accounts_and_none_that_enrolled_openly():
    people = People()
    with runner() as text:
        account = text.repository.existing("1001")
    accounts = [
        account.but(
            number=str(2000 + n),
            open=n % 3 == 0,
            enrolment=account.enrolment.but(voiceprint=enrolled(voice).dump()),
        )
        for n, voice in enumerate(people.voices(450))
    ]
    reports = set()
    for stored in (accounts, accounts[::-1], [each for each in accounts if not each.open]):
        repository = AccountRepository(Vault.in_memory())
        repository.copy_in(stored)
        reports.add(Cohort(repository, VERIFIER).report(0.001))
    assert [each.accounts for each in reports] == [200]
