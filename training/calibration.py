"""The constants of the threshold and of the log-likelihood ratio, for each verifier.

python -m training.calibration CORPUS
"""

import functools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from portero.engines.speaker.calibration import CALIBRATIONS, REFERENCE_RATE, SHIPPED, Calibration
from portero.engines.speaker.verifier import SpeakerVerifier
from portero.engines.spectra import Floats
from training.populations import CONDITIONS, POPULATIONS
from training.sites import Population

# The margin and the likelihood ratio are fitted, from these values. CAM++'s priors are what two
# populations that are not among these needed: telephone calls, and Azerbaijani digits. The rest
# were read off the scores of all the populations together.
START = {
    "campp": Calibration(
        spread=0.13,
        margin=0.43,
        floor=0.78,
        ceiling=1.3,
        same_person=(0.95, 1.25),
        synthetic=(0.55, 1.0),
        half_length=0.7,
        prior=(1.0, 1.19),
        words=(0.2, 0.33),
        llr_slope=1,
        llr_at_threshold=0,
    ),
    "gmm": Calibration(
        spread=0.03,
        margin=0.08,
        floor=0.11,
        ceiling=0.33,
        same_person=(0.33, 0.55),
        synthetic=(0.11, 0.15),
        half_length=5,
        prior=(0.23, 0.23),
        words=(0, 1),
        llr_slope=1,
        llr_at_threshold=0,
    ),
}
_SITES = (10, 20, 60)
# Of the rate. The rest is for harder populations, which the GMM's threshold follows less well.
_AIMS = {"campp": 0.5, "gmm": 0.25}
_OWNERS_WEIGHT = 0.05  # the fit matters most near the threshold, where impostors are rare
_NO_TRIALS: Floats = np.zeros(0, np.float32)
_ONE_PERSON = {"06", "11"}  # these two of the Arabic corpus score as one person does


@dataclass(frozen=True)
class _Trials:
    """Of one population."""

    first_impostors: Floats
    """Their scores at a site of one account."""
    impostors: Floats
    """Their scores less the threshold, at the larger sites."""
    owners: Floats
    has_occasions: bool


def with_calibration(name: str, calibration: Calibration) -> SpeakerVerifier:
    return SpeakerVerifier({name: replace(_loaded().backends[name], calibration=calibration)})


def fit(root: Path, name: str, populations: Sequence[str]) -> Calibration:
    """Each population counts the same, so that a small and hard one is not drowned."""
    start, every = START[name], [_trials(root, name, each) for each in populations]
    large = [each for each in every if each.impostors.size]
    rise = _reached([each.impostors for each in large], _AIMS[name] * REFERENCE_RATE)
    least = _reached([each.first_impostors for each in every], 2 * _AIMS[name] * REFERENCE_RATE)
    slope, offset = _likelihood_ratio(large)
    fitted = {
        "margin": round(start.margin + rise, 3),
        "prior": tuple(round(max(each, least), 3) for each in start.prior),
        "llr_slope": round(slope, 1),
        "llr_at_threshold": round(offset + slope * rise, 2),
    }
    return start.model_copy(update=fitted)


@functools.cache
def _trials(root: Path, name: str, title: str) -> _Trials:
    population = Population(root, title, with_calibration(name, START[name]))
    doubles = np.array([each.speaker in _ONE_PERSON for each in population.callers])
    first: list[Floats] = []
    impostors, owners = [_NO_TRIALS], [_NO_TRIALS]
    for size in (1, *(each for each in _SITES if each <= population.largest_site())):
        for owner in population.owners(size):
            is_double = title.startswith("arabic") and owner.sitting.speaker in _ONE_PERSON
            others = owner.impostors & ~(doubles & is_double)
            for condition in CONDITIONS:
                scores = population.scores(owner.claim, condition)
                if size == 1:
                    first.append(scores[others])
                else:
                    impostors.append(scores[others] - owner.claim.normalisation.threshold)
                    owners.append(scores[owner.genuine] - owner.claim.normalisation.threshold)
    return _Trials(
        np.hstack(first), np.hstack(impostors), np.hstack(owners), population.has_occasions
    )


def _reached(groups: Sequence[Floats], rate: float) -> float:
    """The score that this share of the trials reach, on average over the groups."""
    scores = np.concatenate(groups)
    return float(np.quantile(scores, 1 - rate, weights=_shares(groups), method="inverted_cdf"))


def _likelihood_ratio(every: Sequence[_Trials]) -> tuple[float, float]:
    """Owners on another occasion count as much as all the rest, since real calls are all so."""
    owners, impostors = [each.owners for each in every], [each.impostors for each in every]
    counts = [len(every) if each.has_occasions else 1 for each in every]
    shares = _shares(owners, counts) * _OWNERS_WEIGHT, _shares(impostors) * (1 - _OWNERS_WEIGHT)
    scores = np.concatenate([*owners, *impostors], dtype=float)
    model = LogisticRegression(C=1e9, solver="newton-cholesky", tol=1e-9)
    model.fit(scores[:, None], np.arange(len(scores)) < len(shares[0]), np.concatenate(shares))
    prior_odds = math.log(_OWNERS_WEIGHT / (1 - _OWNERS_WEIGHT))
    return float(model.coef_[0, 0]), float(model.intercept_[0]) - prior_odds


def _shares(groups: Sequence[Floats], counts: Sequence[int] | None = None) -> Floats:
    sizes = np.array([len(each) for each in groups])
    shares = np.repeat(np.array(counts or 1) / sizes, sizes)
    return np.asarray(shares / shares.sum())


@functools.cache
def _loaded() -> SpeakerVerifier:
    return SpeakerVerifier.load()


if __name__ == "__main__":
    fitted = {name: fit(Path(sys.argv[1]), name, POPULATIONS) for name in START}
    SHIPPED.write_bytes(CALIBRATIONS.dump_json(fitted, indent=2) + b"\n")
