"""Fitting a fusion to trials."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from portero.engines.fusion import Cues, Fusion
from portero.engines.voiceprint import pooled
from portero.engines.voices import Voices
from portero.evaluation.trials import Caller, pairings

_OWNERS_WEIGHT = 0.1  # the fit matters most where impostors are rare among those who pass
# Accounts like the callers, accounts unlike them, and the takes in an enrolment.
_SITES = ((0, 0, None), (0, 0, 1), (6, 0, None), (6, 24, None), (200, 0, None), (200, 0, 2))


@dataclass(frozen=True)
class Trial:
    owner: str
    caller: str
    cues: Cues

    @property
    def genuine(self) -> bool:
        return self.owner == self.caller


def varied_trials(voices: Voices, callers: Sequence[Caller], seed: int = 0) -> Iterator[Trial]:
    """At sites small and large, with short enrolments too, and tests alone and in pairs."""
    rng = np.random.default_rng(seed)
    for site, strangers, takes in _SITES:
        shortened = [replace(caller, enrolment=caller.enrolment[:takes]) for caller in callers]
        for pairing in pairings(voices, shortened, site, strangers, 12, int(rng.integers(1 << 30))):
            tests = list(pairing.caller.tests)
            tests += map(pooled, itertools.pairwise(tests[:4]))
            chosen = range(len(tests)) if pairing.genuine else rng.permutation(len(tests))[:3]
            for index in chosen:
                yield Trial(*pairing.names, pairing.claim.cues(tests[index]))


def cue_names(trial: Trial, verifiers: Iterable[str]) -> list[str]:
    return [name for name in trial.cues if "." not in name or name.split(".")[0] in verifiers]


def design(trials: Sequence[Trial], names: Sequence[str]) -> NDArray[np.float64]:
    return np.array([[trial.cues[name] for name in names] for trial in trials])


def fit(trials: Sequence[Trial], verifiers: Iterable[str], margin: float = 0) -> Fusion:
    """Logistic regression, with the prior taken out again so that it gives a likelihood ratio."""
    names = [name for name in cue_names(trials[0], verifiers) if name != "bias"]
    cues, genuine = design(trials, names), np.array([trial.genuine for trial in trials])
    mean, spread = cues.mean(axis=0), np.maximum(cues.std(axis=0), 0.02)
    share = np.where(
        genuine, _OWNERS_WEIGHT / genuine.sum(), (1 - _OWNERS_WEIGHT) / (~genuine).sum()
    )
    model = LogisticRegression(C=3000, max_iter=1000, tol=1e-7).fit(
        (cues - mean) / spread, genuine, share
    )
    weights = model.coef_[0] / spread
    bias = model.intercept_[0] - weights @ mean - math.log(_OWNERS_WEIGHT / (1 - _OWNERS_WEIGHT))
    fitted = zip([*names, "bias"], [*weights, bias], strict=True)
    return Fusion(weights={name: round(float(value), 4) for name, value in fitted}, margin=margin)
