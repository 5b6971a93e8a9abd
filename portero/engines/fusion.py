"""Scores and the audio's quality, fused into one calibrated log-likelihood ratio."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel, ValidationError

from portero.codecs.audio import Decibels, Seconds
from portero.config.errors import Refusal
from portero.config.tables import read_text
from portero.engines import hub

NO_COHORT = 0.8
"""Nats added to the threshold until a site's own cohort shows how alike its callers sound."""

Cues = dict[str, float]
"""By name. One that comes from a verifier starts with the verifier's name and a dot."""


class Score(NamedTuple):
    """Each pair is against the neighbours in the shipped cohort, and then those at the site."""

    own: float
    """The utterance against the voiceprint."""
    others: Sequence[float]
    """The utterance against the neighbours."""
    typical: Sequence[float]
    """The voiceprint against the neighbours."""


def cues(
    scores: Mapping[str, Score],
    test: tuple[Seconds, Decibels],
    enrolment: tuple[Seconds, Decibels],
    trust: float,
) -> Cues:
    # Less speech scores lower, and a fit makes up for that. It may do so only down to these
    # lengths: below them, most of the false accepts on the tuning speakers came from it.
    quality = {
        "short": min(max(test[0], 1.8), 7) ** -0.5,
        "short_enrolment": min(max(enrolment[0], 4.5), 9) ** -0.5,
        "noise": _noise(test[1]),
        "noisy_enrolment": _noise(enrolment[1]),
    }
    found = quality | {"both_noisy": quality["noise"] * quality["noisy_enrolment"], "site": trust}
    for name, (own, others, typical) in scores.items():
        own_cues = {
            "own": own,
            "others": others[0],
            "typical": typical[0],
            "site_others": trust * (others[1] - others[0]),
            "site_typical": trust * (typical[1] - typical[0]),
        }
        lead = own - others[0] - own_cues["site_others"]
        own_cues |= {cue: lead * value for cue, value in quality.items()}
        found |= {f"{name}.{cue}": value for cue, value in own_cues.items()}
    return found | {"bias": 1}


def _noise(snr: Decibels) -> float:
    return min(max((30 - snr) / 14, 0), 1.4)


class Fusion(BaseModel, allow_inf_nan=False, extra="forbid"):
    weights: dict[str, float]
    margin: float
    """Added to the threshold that a perfect calibration would need."""

    def llr(self, found: Cues) -> float:
        return sum(weight * found[name] for name, weight in self.weights.items())

    def threshold(self, false_accept_rate: float, trust: float) -> float:
        """An impostor's likelihood ratio averages 1, so it tops 1/rate at most at that rate."""
        return self.margin + NO_COHORT * (1 - trust) - math.log(false_accept_rate)


class Calibration(BaseModel, extra="forbid"):
    version: int = 1
    fusions: dict[str, Fusion]
    """For each set of verifiers that an account may have."""

    @classmethod
    def load(cls, own: Path | None = None) -> Self:
        """The shipped one, with a site's own laid over it."""
        shipped = cls.model_validate_json((hub.WEIGHTS / "calibration.json").read_bytes())
        try:
            fusions = cls.model_validate_json(read_text(own)).fusions if own else {}
        except ValidationError:
            fusions = {"": shipped.fusions["gmm"]}
        for key, fusion in fusions.items():
            if (
                key not in shipped.fusions
                or fusion.weights.keys() != shipped.fusions[key].weights.keys()
            ):
                raise Refusal(f"{own}: not a calibration; make one with `portero calibrate`")
        return cls(fusions=shipped.fusions | fusions)

    def of(self, verifiers: Iterable[str]) -> Fusion:
        return self.fusions[key_of(verifiers)]


def key_of(verifiers: Iterable[str]) -> str:
    return "+".join(sorted(verifiers))
