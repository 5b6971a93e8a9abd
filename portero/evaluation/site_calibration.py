"""A site's own calibration, from recordings of its callers."""

import math
from collections import Counter

import numpy as np

from portero.engines.speaker.calibration import Calibration, Fusion, key_of
from portero.errors import PorteroError
from portero.evaluation.calibrating import Trial, fit, varied_trials
from portero.evaluation.study import CLEAN, NOISY, Study
from portero.evaluation.voice_tables import systems

FEWEST_SPEAKERS = 20
_FOLDS = 3


def calibrate(study: Study, rate: float) -> Calibration:
    # By the rule of three, a rate cannot be shown with fewer independent trials than this.
    needed = math.ceil(3 / rate)
    pairs = sum(count * (count - 1) for count in Counter(s.sex for s in study.speakers).values())
    if pairs < needed or len(study.speakers) < FEWEST_SPEAKERS:
        raise PorteroError(
            f"too few speakers for a false-accept rate of {rate:g}: it takes {needed} pairs of the"
            f" same sex, or about {max(math.ceil(math.sqrt(2 * needed)) + 1, FEWEST_SPEAKERS)}"
            f" speakers, and these {len(study.speakers)} make {pairs}"
        )
    conditions = ((CLEAN, CLEAN), (CLEAN, NOISY), (NOISY, NOISY), (NOISY, CLEAN))
    groups = [
        list(varied_trials(study.verifier, study.callers(*pair), seed))
        for seed, pair in enumerate(conditions)
    ]
    fusions = {}
    for verifier in systems(study.verifier).values():
        shipped = verifier.calibration.of(verifier.names)
        fitted = fit([trial for group in groups for trial in group], verifier.names)
        margin = max(_margin(groups, verifier.names, rate), shipped.margin)
        changes = {"weights": fitted.weights, "margin": margin}
        fusions[key_of(verifier.names)] = shipped.model_copy(update=changes)
    return Calibration(fusions=fusions)


def _margin(groups: list[list[Trial]], verifiers: tuple[str, ...], rate: float) -> float:
    """What holds the rate in the worst condition, for owners whom the fit has not seen."""
    owners = sorted({trial.owner for trial in groups[0]})
    unseen: list[list[float]] = [[] for _ in groups]
    for fold in range(_FOLDS):
        held = set(owners[fold::_FOLDS])
        rest = [
            t for group in groups for t in group if t.owner not in held and t.caller not in held
        ]
        fusion: Fusion = fit(rest, verifiers)
        for scores, group in zip(unseen, groups, strict=True):
            scores += [fusion.llr(t.cues) for t in group if t.owner in held and not t.genuine]
    return round(max(float(np.quantile(scores, 1 - rate)) for scores in unseen) + math.log(rate), 2)
