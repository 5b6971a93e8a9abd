"""Fitting a fusion to trials."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

from portero.engines.speaker.calibration import Cues, Fusion, conditions
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.speaker.voiceprint import pooled
from portero.evaluation.rates import Numbers
from portero.evaluation.trials import Caller, pairings

CONDITIONS = tuple(conditions((0, 0), (0, 0), 0))
_EDGE = 0.995
_OWNERS_WEIGHT = 0.05  # the fit matters most where impostors are rare among those who pass
_ANOTHER_DAY = 30  # the weight of such an owner's trial: corpora have few, and calls are all so
# Accounts like the callers, accounts unlike them, and the takes in an enrolment.
_SITES = (
    (0, 0, None),
    (0, 0, 1),
    (6, 0, None),
    (12, 0, None),
    (12, 12, None),
    (200, 100, None),
    (200, 0, None),
    (200, 0, 2),
)


@dataclass(frozen=True)
class Trial:
    owner: str
    caller: str
    cues: Cues
    weight: float = 1

    @property
    def genuine(self) -> bool:
        return self.owner == self.caller


def varied_trials(
    verifier: SpeakerVerifier, callers: Sequence[Caller], seed: int = 0
) -> Iterator[Trial]:
    """At sites small and large, with short enrolments too, and tests alone and pooled."""
    rng = np.random.default_rng(seed)
    for site, unlike, takes in _SITES:
        strangers = [verifier.stranger(100 * n // unlike) for n in range(unlike)]
        shortened = [replace(caller, enrolment=caller.enrolment[:takes]) for caller in callers]
        for pairing in pairings(
            verifier, shortened, site, strangers, 12, int(rng.integers(1 << 30))
        ):
            another_day = pairing.genuine and len(pairing.owner.speaker.occasions) > 1
            weight = _ANOTHER_DAY if another_day else 1
            tests = list(pairing.caller.tests)
            tests += map(pooled, [tests[:2], tests[2:4], tests[:3], tests[3:6]])
            chosen = range(len(tests)) if pairing.genuine else rng.permutation(len(tests))[:4]
            for index in chosen:
                if tests[index].summaries:
                    yield Trial(*pairing.names, pairing.claim.cues(tests[index]), weight)


def design(trials: Sequence[Trial], names: Iterable[str]) -> Numbers:
    return np.array([[trial.cues[name] for trial in trials] for name in names]).T


def fit(trials: Sequence[Trial], verifiers: Sequence[str]) -> Fusion:
    """In two steps, so that what is particular to a corpus's owners cannot move the threshold.

    First, from impostors alone: how high the best of them score under each condition. Then a
    logistic regression turns each verifier's lead over that into a likelihood ratio.
    """
    genuine = np.array([trial.genuine for trial in trials])
    circumstances, scores = design(trials, CONDITIONS), design(trials, verifiers)
    share = np.array([trial.weight for trial in trials], float)
    impostors = circumstances[~genuine], share[~genuine]
    bars = np.array([_upper_edge(each, *impostors) for each in scores[~genuine].T])

    share[genuine] *= _OWNERS_WEIGHT / share[genuine].sum()
    share[~genuine] *= (1 - _OWNERS_WEIGHT) / share[~genuine].sum()
    model = LogisticRegression(C=1e6, solver="newton-cholesky", tol=1e-9)
    [slopes] = model.fit(scores - circumstances @ bars.T, genuine, share).coef_

    weights = dict(zip([*verifiers, *CONDITIONS], [*slopes, *-slopes @ bars], strict=True))
    weights["bias"] += model.intercept_[0] - math.log(_OWNERS_WEIGHT / (1 - _OWNERS_WEIGHT))
    rounded = {name: round(each, 4) for name, each in weights.items()}
    return Fusion(weights=rounded, margin=0, no_cohort=0)


def _upper_edge(scores: Numbers, circumstances: Numbers, share: Numbers) -> Numbers:
    """An expectile regression: least squares in which scores above the line count far more."""
    model, weights = Ridge(share.sum() * 1e-7, fit_intercept=False), share
    for _ in range(20):
        above = scores > model.fit(circumstances, scores, weights).predict(circumstances)
        weights = share * np.where(above, _EDGE / (1 - _EDGE), 1)
    return np.asarray(model.coef_)
