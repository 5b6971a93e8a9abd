"""A site's voices, by verifier and language, and a report on the threshold that they give."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from portero.engines.speaker.calibration import REFERENCE_RATE, Calibration
from portero.engines.speaker.scoring import NORMAL, SpeakerModel
from portero.engines.speaker.threshold import Backend, Normalisation, SiteTrials, trust_in
from portero.engines.spectra import Floats

_FEWEST_TO_ESTIMATE = 5  # voices
_RESAMPLES = 200


class Member(NamedTuple):
    language: str
    models: Sequence[SpeakerModel]
    """Of its first occasion with each verifier, so that no grant changes another's threshold."""


@dataclass(frozen=True)
class ThresholdReport:
    """On the accounts of the site's commonest language. Each language has its own threshold."""

    verifier: str
    language: str
    threshold: float
    """The cosine that a caller needs, for the median account."""
    accounts: int
    """Those in the sample. Open enrolments are left out of it."""
    voices: int
    """Those that count: one for each person, and none that is odd."""
    trials: int
    measured: float
    """The share of the threshold that the trials set. The prior, or the seed, sets the rest."""
    false_accept_rate: float
    """Estimated from the trials. With too few, it is the rate that was asked for."""
    low: float
    high: float
    """Its 95% interval, from resampling the voices. With too few trials, it is 0 to 1."""

    def __str__(self) -> str:
        cosine = f"a cosine of {self.threshold:.2f} ({self.verifier})"
        if not self.trials:
            return f"{cosine}, from the prior; the site measures its own once more callers enrol"
        rate = (
            f"about {self.false_accept_rate:.2%} false accepts ({self.low:.3%} to {self.high:.2%})"
            if self.voices >= _FEWEST_TO_ESTIMATE
            else f"too few to check the {self.false_accept_rate:.2%} false accepts that it aims at"
        )
        return (
            f"{cosine}, {self.measured:.0%} of it"
            f" measured on {self.trials} trials of {self.voices} voices: {rate}"
        )


def rise_for(rate: float, calibration: Calibration) -> float:
    """What the operator's false-accept rate adds to a threshold."""
    return float(NORMAL.inv_cdf(REFERENCE_RATE) - NORMAL.inv_cdf(rate)) * calibration.spread


class Site:
    """An impostor says the owner's words, so only accounts of their language stand for one."""

    def __init__(
        self,
        backends: Mapping[str, Backend],
        members: Mapping[str, Member],
        recorded: Mapping[str, Normalisation],
    ) -> None:
        """A replay has no members. It has what was `recorded` of them, under `key_of`."""
        self._backends, self._members, self._recorded = backends, members, recorded
        self._trials: dict[tuple[str, str], SiteTrials] = {}
        self._reports: dict[float, ThresholdReport] = {}
        groups = Counter((each.models[0].verifier, each.language) for each in members.values())
        self._groups = groups
        self._commonest = max(groups, key=groups.__getitem__, default=(next(iter(backends)), ""))

    @property
    def language(self) -> str:
        """Of the most accounts."""
        return self._commonest[1]

    def normalisation(self, model: SpeakerModel, account: str, language: str) -> Normalisation:
        recorded = self._recorded.get(key_of(account, model))
        return recorded or self.trials(model.verifier, language).normalisation(model, account)

    def trials(self, verifier: str, language: str) -> SiteTrials:
        if (verifier, language) not in self._trials:
            trials = SiteTrials(self._backends[verifier], self._models(verifier, language))
            self._trials[verifier, language] = trials
        return self._trials[verifier, language]

    def report(self, rate: float) -> ThresholdReport:
        if rate not in self._reports:
            self._reports[rate] = self._report(rate, *self._commonest)
        return self._reports[rate]

    def reports(self, rate: float) -> list[ThresholdReport]:
        """One for each language, by the verifier that most of its accounts have."""
        verifiers = {language: name for (name, language), _ in self._groups.most_common()[::-1]}
        return [self._report(rate, name, language) for language, name in verifiers.items()]

    def _models(self, verifier: str, language: str) -> dict[str, SpeakerModel]:
        return {
            account: model
            for account, member in self._members.items()
            for model in member.models
            if (model.verifier, member.language) == (verifier, language)
        }

    def _report(self, rate: float, verifier: str, language: str) -> ThresholdReport:
        trials, models = self.trials(verifier, language), self._models(verifier, language)
        voices, backend = len(trials.accounts), trials.backend
        rows = zip(trials.models, trials.scores, strict=True)
        thresholds = [trials.threshold(model, row, len(row))[0] for model, row in rows]
        priors = [backend.prior(model)[0] for model in models.values()] or [backend.prior(None)[0]]
        threshold = float(np.median(thresholds or priors)) + rise_for(rate, backend.calibration)
        enough = voices >= _FEWEST_TO_ESTIMATE
        return ThresholdReport(
            verifier,
            language,
            round(float(np.tanh(threshold)), 3),
            len(models),
            voices,
            trials.scores.size,
            round(trust_in(voices), 3),
            *(_estimate(trials.scores, threshold) if enough else (rate, 0.0, 1.0)),
        )


def key_of(account: str, model: SpeakerModel) -> str:
    return f"{account}/{model.verifier}"


def _estimate(scores: Floats, threshold: float) -> tuple[float, float, float]:
    """Few trials reach the threshold, so the rate is read from a normal curve through the tail."""
    count, rng = len(scores), np.random.default_rng(0)
    square = np.full((count, count), np.nan)
    square[~np.eye(count, dtype=bool)] = scores.ravel()

    def rate(trials: Floats) -> float:
        # Half of the pairs are taken to be of one sex, and to hold all of the tail.
        middle, high = np.quantile(trials[np.isfinite(trials)], [0.8, 0.975])
        spread = max(high - middle, 1e-3) / (NORMAL.inv_cdf(0.95) - NORMAL.inv_cdf(0.6))
        return max(float(NORMAL.cdf(-NORMAL.inv_cdf(0.95) - (threshold - high) / spread)), 1e-6)

    drawn = (rng.integers(count, size=count) for _ in range(_RESAMPLES))
    rates = [rate(square[np.ix_(each, each)]) for each in drawn if np.ptp(each)]
    low, high = np.quantile(rates, [0.025, 0.975]).tolist()
    # Resampling cannot draw a voice that the site has yet to meet: the rule of three allows for it.
    estimate, unseen = rate(scores), 3 / (count * (count - 1) / 2)
    return estimate, min(low, estimate), min(max(high, estimate, unseen), 1)
